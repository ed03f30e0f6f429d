"""A decision as `watch` keeps and writes it."""

import json
from dataclasses import dataclass
from typing import Any

from tocsin.respond.decider import Decision
from tocsin.respond.incident import Clue

BLOCK = "block"
FIREWALL_ACTIONS = (BLOCK, "rate-limit")


@dataclass(frozen=True, kw_only=True)
class Record(Decision):
    """`action` is what was done. If a guard turned it into a notice, `wanted` is what the policy asked for.

    `kind` is "alarm", or "health" for a fault of a log. `deliver` says whether the webhook and commands hear
    of it. `until` is when a block ends, in Unix seconds.
    """

    __slots__ = ("_json",)  # outside `vars`. A record is saved, logged and sent, and encoded once

    id: int
    kind: str = "alarm"
    enforced: bool = False
    wanted: str | None = None
    withheld: str | None = None
    until: float | None = None
    deliver: bool = False
    watcher: str = ""

    def to_json(self) -> str:
        text: str | None = getattr(self, "_json", None)
        if text is None:
            text = json.dumps({**vars(self), "evidence": [vars(clue) for clue in self.evidence]})
            object.__setattr__(self, "_json", text)
        return text

    @classmethod
    def from_json(cls, text: str) -> "Record":
        stored: dict[str, Any] = json.loads(text)
        evidence = tuple(Clue(**clue) for clue in stored["evidence"])
        return cls(**{**stored, "evidence": evidence, "hosts": tuple(stored.get("hosts", ()))})
