"""All of a watcher's sinks: who gets which record, and whether each holds the blocks that it should."""

import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from tocsin.core.errors import TocsinError
from tocsin.respond.live.record import InForce, Record
from tocsin.respond.live.sinks.base import Sink
from tocsin.respond.live.sinks.delivery import Delivery
from tocsin.respond.live.state.ledger import Ledger


class Dispatcher:
    """A sink that acts counts its place in ids, and any other in turns. A new sink starts from now."""

    def __init__(self, ledger: Ledger, wake: Callable[[], None]):
        self.ledger, self._wake = ledger, wake
        self.places: dict[str, dict[str, Any]] = ledger.store.get("sinks", {})
        self.deliveries: dict[str, Delivery] = {}
        self._lifted: set[str] = set()  # the sinks that have yet to let go of a block

    def configure(self, sinks: Sequence[Sink]) -> list[Record]:
        """Go on with these sinks. Returns the actions that were waiting for one that has gone."""
        before, self.deliveries = self.deliveries, {}
        for sink in sinks:
            start = {"cursor": 0 if sink.acts else self.ledger.last_turn}
            own = before.pop(sink.name, None) or Delivery(sink, self.places.get(sink.name, start), self._wake)
            if own.sink is not sink and own.is_idle:
                own.sink.close()
            own.sink, self.deliveries[sink.name] = sink, own
            self.lift_from(sink.name)
        return [
            record for own in before.values() if own.sink.acts for _, record in (*own.sending, *own.queue)
        ]

    def held_by(self, name: str) -> list[InForce]:
        return [block for block in self.ledger.blocks.values() if block.sink == name]

    def actor(self, record: Record) -> Delivery | None:
        return next(
            (own for own in self.deliveries.values() if own.sink.acts and own.sink.wants(record)), None
        )

    def lift_from(self, name: str) -> None:
        self._lifted.add(name)

    def collect(self) -> Iterator[tuple[str, Record, str | None]]:
        """The actions that have ended: the sink, the record, and why it failed, if it did."""
        for name, own in self.deliveries.items():
            records, failure = own.collect()
            yield from ((name, record, failure) for record in records if own.sink.acts)

    def prepare(self, oldest: float, allows: Callable[[Record], bool]) -> None:
        """Take each idle sink's next batch. `allows` has the last word on an action, at the moment of acting."""
        for name, own in self.deliveries.items():
            if not own.is_idle:
                continue
            if own.sink.acts:
                if name in self._lifted or time.monotonic() > own.reconcile_at:
                    own.reconcile(self.held_by(name), expected=name in self._lifted)
                    self._lifted.discard(name)
                own.prepare()
                own.sending = [pair for pair in own.sending if allows(pair[1])]
                continue
            if len(own.queue) < own.sink.batch and own.offered < self.ledger.last_turn:
                more = self.ledger.after(own.offered)
                own.queue += (pair for pair in more if own.sink.wants(pair[1]))
                own.offered = more[-1][0] if more else self.ledger.last_turn
            own.give_up(oldest)
            own.prepare()

    def launch(self) -> None:
        for own in self.deliveries.values():
            own.launch()

    @property
    def is_working(self) -> bool:
        behind = (own for own in self.deliveries.values() if not own.sink.acts and not own.queue)
        return any(own.is_working for own in self.deliveries.values()) or any(
            own.offered < self.ledger.last_turn for own in behind
        )

    def save(self) -> dict[str, dict[str, Any]]:
        return {name: own.save() for name, own in self.deliveries.items()}

    def told(self) -> int:
        """The turn up to which every sink has had what it wants."""
        cursors = (own.save()["cursor"] for own in self.deliveries.values() if not own.sink.acts)
        return int(min(cursors, default=self.ledger.last_turn))

    def require_delivered(self) -> None:
        for name, own in self.deliveries.items():
            if own.queue or own.sending:
                raise TocsinError(f"not every decision was written: {name} {own.cause}")

    def close(self) -> None:
        for own in self.deliveries.values():
            if own.is_idle:
                own.sink.close()
