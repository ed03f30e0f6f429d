"""ATT&CK's tactics, however a tool spells them."""

import re
from functools import lru_cache

import polars as pl

# In the order of the Enterprise matrix, each with its id.
TACTICS = {
    "reconnaissance": "ta0043",
    "resource-development": "ta0042",
    "initial-access": "ta0001",
    "execution": "ta0002",
    "persistence": "ta0003",
    "privilege-escalation": "ta0004",
    "defense-evasion": "ta0005",
    "credential-access": "ta0006",
    "discovery": "ta0007",
    "lateral-movement": "ta0008",
    "collection": "ta0009",
    "command-and-control": "ta0011",
    "exfiltration": "ta0010",
    "impact": "ta0040",
}
# A tactic's first word tells it from the others. Hayabusa, among others, shortens some further.
_WORDS = {word: name for name, id in TACTICS.items() for word in (name.partition("-")[0], id)} | {
    "recon": "reconnaissance",
    "resdev": "resource-development",
    "initaccess": "initial-access",
    "exec": "execution",
    "persis": "persistence",
    "privesc": "privilege-escalation",
    "defence": "defense-evasion",
    "evas": "defense-evasion",
    "credaccess": "credential-access",
    "disc": "discovery",
    "latmov": "lateral-movement",
    "collect": "collection",
    "c2": "command-and-control",
    "exfil": "exfiltration",
}


@lru_cache(4096)
def named_in(text: str) -> tuple[str, ...]:
    """The tactics that a list of tags names, in the matrix's order. Other tags are passed over.

    >>> named_in('["attack.t1059", "TA0002", "Initial Access", "mitre_lateral_movement"]')
    ('initial-access', 'execution', 'lateral-movement')
    """
    words = re.findall(r"[a-z0-9]+", re.sub(r"(?<=[a-z]{3})(?=[A-Z][a-z]{4})", " ", text).lower())
    found = {_WORDS.get(word) for word in (*words, *re.findall(r"[a-z0-9]+", text.lower()))}
    return tuple(name for name in TACTICS if name in found)


def read_tactics(texts: pl.Series) -> pl.Series:
    """Apply `named_in` to a column."""
    texts = texts.fill_null("")
    distinct = texts.unique().to_list()
    lists = pl.Series(texts.name, [list(named_in(text)) for text in distinct], pl.List(pl.String))
    return lists.gather(texts.cast(pl.Enum(distinct)).to_physical())
