"""Tell a graph's format from its name and content, and read it."""

import codecs
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from xml.etree import ElementTree

from tocsin.core.config.documents import MAX_BYTES, parse_json, read_config
from tocsin.core.errors import TocsinError, unknown
from tocsin.core.files import AnyPath
from tocsin.core.tables import open_bytes
from tocsin.invest.formats import networks
from tocsin.invest.formats.mulval import FILES, from_mulval_xml, read_mulval
from tocsin.invest.formats.table import read_edges
from tocsin.invest.graph import Draft

FORMATS = (
    "table",
    "graphml",
    "scenario",
    "mulval",
    "attack-flow",
    "mal",
    "opengraph",
    "sharphound",
    "network",
)
_BY_KEY = {"objects": "attack-flow", "attack_steps": "mal", "meta": "sharphound"}
_SCENARIO_KEYS = {"defenders", "sources", "losses", "budget", "graph", "controls", "kinds", "attacker"}


@contextmanager
def naming(path: AnyPath) -> Iterator[None]:
    """Put the file's name on errors that have none."""
    try:
        yield
    except TocsinError as error:
        raise TocsinError(error.message, error.file or path, error.place) from None


def identify(path: Path, wanted: str | None = None) -> tuple[str, object]:
    """The format, and the file's data if it is YAML, JSON or XML."""
    if wanted is not None and wanted not in FORMATS:
        raise TocsinError(unknown("format", wanted, FORMATS))
    if wanted in ("table", "graphml", "network"):
        return wanted, None
    if not path.exists():
        raise TocsinError("no such file or folder. The built-in examples are scada and der", path)
    if path.is_dir():
        names = {file.name.lower() for file in path.iterdir()}
        collected = names.isdisjoint(FILES) and any(name.endswith(".json") for name in names)
        return wanted or ("sharphound" if collected else "mulval"), None
    with open_bytes(path) as file:
        start = file.read(4096).removeprefix(codecs.BOM_UTF8).lstrip()
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if start.startswith(b"PK\x03\x04") and suffix not in (".xlsx", ".ods"):
        return "sharphound", None
    if start.startswith(b"<") or suffix in (".graphml", ".xml"):
        return ("mulval", _xml(path)) if b"<attack_graph" in start else ("graphml", None)
    if wanted == "mulval" or (not wanted and path.name.lower() in FILES):
        return "mulval", None
    several = re.search(rb"\}\s*\n\s*\{", start)  # JSON Lines, which is a table
    if suffix in (".yaml", ".yml") or (wanted and not start.startswith(b"{")):
        data = read_config(path)
    elif not several and (suffix in (".json", ".afb") or start.startswith(b"{")):
        data = parse_json(_content(path), path)
    else:
        return "table", None
    return wanted or _by_content(data), data


def _content(path: Path) -> bytes:
    with open_bytes(path) as file:
        if len(content := file.read(MAX_BYTES + 1)) > MAX_BYTES:
            raise TocsinError(f"the file is larger than the limit of {MAX_BYTES >> 20} MB, unpacked", path)
    return content


def _xml(path: Path) -> ElementTree.Element:
    try:
        return ElementTree.fromstring(_content(path))
    except ElementTree.ParseError as error:
        raise TocsinError(f"not valid XML ({error})", path) from None


def _by_content(data: object) -> str:
    if not isinstance(data, Mapping):
        return "table"
    for key, name in _BY_KEY.items():
        if key in data:
            return name
    if isinstance(data.get("graph"), Mapping) and "edges" in data["graph"]:
        return "opengraph"
    if {"from", "to"} <= data.keys():
        return "table"
    if data.keys().isdisjoint({"nodes", "edges", *_SCENARIO_KEYS}):
        keys = ", ".join(map(str, list(data)[:6])) or "none"
        raise TocsinError(f"found no graph among the keys ({keys}); the formats are {', '.join(FORMATS)}")
    return "network" if "nodes" in data and not _SCENARIO_KEYS & data.keys() else "scenario"


def read_draft(path: Path, form: str, data: object) -> Draft:
    """Read any format but a scenario. Slow imports wait until a format needs them."""
    if form == "table":
        return read_edges(path)
    if form == "mulval":
        return from_mulval_xml(data, path) if isinstance(data, ElementTree.Element) else read_mulval(path)
    if form == "graphml":
        return networks.read_graphml(path)
    if form == "network":
        from tocsin.netsim import load_network

        return networks.from_network(load_network(str(path)))
    from tocsin.invest.formats import attack_flow, mal, opengraph, sharphound

    if form == "sharphound":
        return sharphound.read_sharphound(path, data)
    if form == "attack-flow":
        drawn = isinstance(data, Mapping) and "schema" in data
        return attack_flow.from_builder(data) if drawn else attack_flow.from_bundle(data)
    return mal.from_mal(data) if form == "mal" else opengraph.from_opengraph(data)
