"""The plain arrays that pass between the stages of the engine."""

import zlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

Records = NDArray[np.void]
Arrays = Mapping[str, NDArray[Any]]
Keys = NDArray[np.uint64]

STEP = 10.0  # seconds in a step of the stopping model
CHUNK = 1 << 16  # rows worked on at a time, which bounds the memory of each stage

FAILURE, SUCCESS = 1, 2
HIGH, CRITICAL = 4, 5
NO_KEY = 0

EVENT = np.dtype(
    [
        ("time", "f8"),  # seconds on the engine's clock, which never runs backwards
        ("log_time", "f8"),  # the same moment on the log's clock
        ("source", "u8"),
        ("destination", "u8"),
        ("count", "u4"),
        ("signature", "u4"),
        ("host", "u4"),
        ("user", "u4"),
        ("service", "u4"),
        ("detail", "u4"),  # the alert's own text, where the signature stands for many
        ("path", "u4"),  # of a web request, as are `request`, `answer` and `client`: see `requests`
        ("tactics", "u2"),  # a bit for each
        ("severity", "i1"),  # 0 for none, then 1 (info) to 5 (critical)
        ("outcome", "i1"),
        ("request", "u1"),
        ("answer", "u1"),
        ("client", "u1"),
        ("forwarded", "?"),  # the source is the client of a declared proxy
        ("spoofable", "?"),
        ("always", "?"),  # the user wants an alarm whenever this rule fires
    ],
    align=True,
)

EVIDENCE = np.dtype(
    [
        ("time", "f8"),
        ("key", "u8"),  # the entity
        ("value", "f4"),  # a log-likelihood ratio, or a baseline's statistic
        ("event", "u4"),  # the row of the event that brought it
        ("reason", "i2"),
        ("scope", "i1"),  # counted in the order of the rule's scopes
        ("spoofable", "?"),
    ]
)

REASONS: dict[int, str] = {}


def _code(text: str) -> int:
    return 1 + zlib.crc32(text.encode()) % 32767


def reason(text: str, notice: bool = False) -> int:
    """The code of a reason why an event counts. A `notice` is negative, and alarms whatever the belief."""
    code = _code(text) * (-1 if notice else 1)
    if REASONS.setdefault(code, text) != text:
        raise ValueError(f"the reasons {text!r} and {REASONS[code]!r} have one code; reword one")
    return code


def is_notice(text: str) -> bool:
    return REASONS.get(-_code(text)) == text


def chunks(rows: Records) -> Iterator[tuple[int, Records]]:
    """Views of the rows in turn, each with the number of its first."""
    return ((start, rows[start : start + CHUNK]) for start in range(0, len(rows), CHUNK))


def select(rows: Records, keep: NDArray[np.bool_]) -> Records:
    """`rows[keep]`, which NumPy would copy field by field."""
    return rows if keep.all() else rows.take(np.flatnonzero(keep))


def distinct(values: NDArray[Any]) -> list[int]:
    """`np.unique` for a column that seldom changes from row to row, without sorting it."""
    return list(np.unique(np.append(values[1:][values[1:] != values[:-1]], values[:1])).tolist())


def joined(*parts: Records) -> Records:
    """`np.concatenate`, which would copy field by field."""
    whole = np.dtype((np.void, parts[0].dtype.itemsize))
    return np.concatenate([part.view(whole) for part in parts]).view(parts[0].dtype)


def append(rows: Records, more: Records) -> None:
    """Lengthen an array in place, which keeps a single copy in memory. There must be no views of it."""
    count = len(rows)
    rows.resize(count + len(more), refcheck=False)
    whole = np.dtype((np.void, rows.dtype.itemsize))
    rows.view(whole)[count:] = more.view(whole)
