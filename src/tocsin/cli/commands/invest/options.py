"""Read the flags of `tocsin invest` that hold more than a number."""

import re
from collections.abc import Iterable

import numpy as np

from tocsin.core.errors import TocsinError
from tocsin.invest import Kind
from tocsin.invest.graph import check_amount
from tocsin.invest.sweeps import MAX_POINTS


def check(score: bool, fit: bool, sweeps: list[str], values: str | None) -> None:
    if fit and not score:
        raise TocsinError("--fit needs an allocation; give one with --score")
    if score and sweeps:
        raise TocsinError("found both --score and --sweep; run them one at a time")
    if values is not None and (len(sweeps) != 1 or sweeps == ["all"]):
        raise TocsinError("--values needs one --sweep, which names a factor")


def losses(texts: Iterable[str]) -> dict[str, float]:
    """A name may hold commas and equals signs.

    >>> losses(["db=1e3,web=5", "execCode(pc,root)=2"])
    {'db': 1000.0, 'web': 5.0, 'execCode(pc,root)': 2.0}
    """
    found: dict[str, float] = {}
    for text in texts:
        listed = re.fullmatch(r"(?:[^=]+=[\d.eE+-]+,(?!\d{3}\b))+[^=]+=[^=]+", text)
        for item in re.findall(r"([^=]+=[^,]+),?", text) if listed else [text]:
            node, _, amount = (part.strip() for part in item.rpartition("="))
            if not node:
                raise TocsinError(
                    f"found {item!r}; expected NODE=AMOUNT, such as database=1000", place="--loss"
                )
            if node in found:
                raise TocsinError(f"found {node!r} twice; give each asset one loss", place="--loss")
            found[node] = _number(amount, f"--loss {node}")
    return found


def kinds(texts: Iterable[str]) -> dict[str, Kind]:
    """
    >>> kinds(["AdminTo=0.9", "MemberOf=,0"])["MemberOf"]
    Kind(probability=None, sensitivity=0.0)
    """
    found = {}
    for text in texts:
        name, _, rest = text.rpartition("=")
        if not name or len(parts := rest.split(",")) > 2 or not any(parts):
            raise TocsinError(
                f"found {text!r}; expected KIND=CHANCE or KIND=CHANCE,SENSITIVITY", place="--kind"
            )
        kind = found[name] = Kind(*(_number(part, f"--kind {name}") if part else None for part in parts))
        check_amount(f"probability, for {name!r},", kind.probability or 0, 1)
        if parts[0] == "0" and parts[1:]:
            raise TocsinError(f"found {rest!r}; write a chance with a decimal point, as 0.5", place="--kind")
    return found


def values(text: str | None) -> list[float] | None:
    """
    >>> values("0:10:3"), values("1, 2")
    ([0.0, 5.0, 10.0], [1.0, 2.0])
    """
    if text is None:
        return None
    found = [_number(part, "--values") for part in re.split("[,:]", text)]
    if ":" not in text:
        return found
    if len(found) != 3 or found[2] not in range(1, MAX_POINTS + 1):
        raise TocsinError(
            f"found {text!r}; expected FIRST:LAST:COUNT, with a count up to {MAX_POINTS}", place="--values"
        )
    return [float(value) for value in np.linspace(found[0], found[1], int(found[2]))]


def _number(text: str, place: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise TocsinError(f"found {text!r}; expected a plain number, such as 1500.5", place=place) from None
