"""The kinds of evidence, by the names that scopes and policies know them by."""

from typing import Any

from tocsin.identify.evidence.base import Entities, Evidence
from tocsin.identify.evidence.crowd import Crowd
from tocsin.identify.evidence.flood import Flood
from tocsin.identify.evidence.logins import Logins
from tocsin.identify.evidence.probes import Probes
from tocsin.identify.evidence.rarity import Rarity
from tocsin.identify.evidence.spread import Spread
from tocsin.identify.evidence.unusual import Unusual
from tocsin.identify.evidence.variety import Variety

KINDS: dict[str, type[Evidence[Any]]] = {
    "rarity": Rarity,
    "flood": Flood,
    "variety": Variety,
    "spread": Spread,
    "logins": Logins,
    "probes": Probes,
    "unusual": Unusual,
    "crowd": Crowd,
}

__all__ = ["KINDS", "Entities", "Evidence"]
