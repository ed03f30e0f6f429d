"""What mode files and network files share: examples by name, and Yawning Titan's database wrapper."""

from collections.abc import Mapping
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from tocsin.core.config import read_config
from tocsin.core.errors import TocsinError, unknown
from tocsin.core.examples import EXAMPLES


def locate(source: str | PathLike[str], kind: str) -> Path:
    """The file, or else the example of that name."""
    path = Path(source)
    examples = {file.stem: file for file in sorted((EXAMPLES / "netsim" / f"{kind}s").glob("*.yaml"))}
    if (path.exists() and not path.is_dir()) or path.suffix or len(path.parts) > 1:
        return path
    if fspath(source) not in examples:
        raise TocsinError(f"no such file, and {unknown(f'example {kind}', fspath(source), examples)}")
    return examples[fspath(source)]


def read_record(path: Path, kind: str, name: str | None) -> Mapping[Any, Any]:
    """The file's one record or, from a database of several, the one with this name, uuid or number."""
    data = read_config(path)
    if isinstance(data, Mapping) and isinstance(table := data.get("_default"), Mapping):
        labels = {str(number): title(record) or str(number) for number, record in table.items()}
        found = [
            record
            for number, record in table.items()
            if name in (None, str(number), labels[str(number)], _metadata(record).get("uuid"))
        ]
        if name is not None and not found:
            raise TocsinError(unknown(kind, name, labels.values()), path)
        if len(found) != 1:
            choices = "; ".join(f"{number}: {label}" for number, label in list(labels.items())[:20])
            raise TocsinError(f"found {len(found)} {kind}s; choose one with --{kind}-name. {choices}", path)
        data = found[0]
    elif name is not None:
        raise TocsinError(f"found one {kind} and not a database of them; leave out --{kind}-name", path)
    if not isinstance(data, Mapping):
        raise TocsinError(f"found {type(data).__name__}; expected a {kind}, as keys with values", path)
    return data


def title(record: object) -> str:
    return str(_metadata(record).get("name") or "")


def _metadata(record: object) -> Mapping[str, object]:
    metadata = record.get("_doc_metadata") if isinstance(record, Mapping) else None
    return metadata if isinstance(metadata, Mapping) else {}
