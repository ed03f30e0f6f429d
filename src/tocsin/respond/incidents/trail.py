"""The latest evidence with its events, kept to say why an alarm came."""

from typing import Any

import numpy as np

from tocsin.core.arrays import Floats, Ints
from tocsin.identify.encode import Encoder, source_name, tactic_names
from tocsin.identify.records import EVENT, EVIDENCE, REASONS, Records, joined
from tocsin.respond.incidents.incident import Hit

REMEMBERED = 8192  # rows of evidence
MOST_HITS = 200  # behind one alarm

TRAIL = np.dtype([("number", "i8"), ("level", "f8"), ("row", EVIDENCE), ("event", EVENT)])


class Trail:
    """A batch's rows of evidence, counted from 0, with the remembered rows before them at negative places."""

    def __init__(self, encoder: Encoder, earlier: Records, events: Records, first: int):
        """`events[0]` is event number `first` of the stream."""
        self.encoder, self.earlier, self.events, self.first = encoder, earlier, events, first
        self.evidence, self.levels, self._keys = np.zeros(0, EVIDENCE), np.zeros(0), np.zeros(0, np.uint64)

    def extend(self, evidence: Records, levels: Floats) -> None:
        """Go on to the next rows."""
        self.earlier = self.remembered()
        self.evidence, self.levels = evidence, levels
        self._keys = np.concatenate([self.earlier["row"]["key"], evidence["key"]])

    def remembered(self) -> Records:
        latest = self._rows(np.arange(max(0, len(self.evidence) - REMEMBERED), len(self.evidence)))
        return joined(self.earlier[max(0, len(self.earlier) + len(latest) - REMEMBERED) :], latest)

    def _rows(self, places: Ints) -> Records:
        rows = np.zeros(len(places), TRAIL)
        rows["row"], rows["level"] = self.evidence.take(places), self.levels[places]
        rows["event"], rows["number"] = self.events.take(rows["row"]["event"]), rows["row"]["event"]
        rows["number"] += self.first
        return rows

    def _at(self, place: int) -> tuple[int, float, Any, Any]:
        if place < 0:
            return self.earlier.item(place)  # type: ignore[return-value]
        row: Any = self.evidence.item(place)
        return self.first + row[3], self.levels.item(place), row, self.events.item(row[3])

    def hit(self, place: int) -> Hit:
        number, _, (time, _, value, _, reason, _, _), event = self._at(place)
        own, names = dict(zip(EVENT.names or (), event, strict=True)), self.encoder.names
        signature = str(names["signature"][own["signature"]])
        return Hit(
            number,
            time,
            own["log_time"],
            value,
            REASONS.get(reason, "evidence"),
            signature,
            names["detail"].texts.get(own["detail"], signature),
            own["count"],
            own["severity"],
            tactic_names(own["tactics"]),
            names["host"][own["host"]],
            names["user"][own["user"]],
            source_name(own["source"]),
            source_name(own["destination"]),
        )

    def behind(self, place: int, memory: float, whole: bool) -> list[Hit]:
        """A row and its entity's earlier ones, back to where the level stood at 0 or, if `whole`, beyond."""
        end = len(self.earlier) + place + 1
        start = max(0, end - REMEMBERED)
        now, _, _, _, _, scope, _ = self._at(place)[2]
        own, places = np.flatnonzero(self._keys[start:end] == self._keys[end - 1]), list[int]()
        for other in (own[::-1][: 2 * MOST_HITS] + start - len(self.earlier)).tolist():
            _, level, (time, _, value, _, _, its_scope, _), _ = self._at(other)
            if time < now - memory or len(places) == MOST_HITS:
                break
            if its_scope == scope:
                places.append(other)
                if level - value < 0.01 and not whole:
                    break
        return [self.hit(other) for other in reversed(places)]
