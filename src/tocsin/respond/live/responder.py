"""From a decision to a deed: the guards, and what is remembered of each action."""

import ipaddress
import logging
import secrets
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import polars as pl

from tocsin.core.errors import TocsinError
from tocsin.core.units import MINUTE
from tocsin.respond.decider import Decision
from tocsin.respond.guards.guard import never_blocked
from tocsin.respond.guards.settings import SPECIAL
from tocsin.respond.live.config import WatchConfig
from tocsin.respond.live.guard import REFRESH, ProtectedAddresses, own_addresses
from tocsin.respond.live.record import ALARM, FLEET, HEALTH, MANUAL, NOTIFY, UNBLOCK, InForce, Order, Record
from tocsin.respond.live.sinks import firewall, registry
from tocsin.respond.live.sinks.base import Sink
from tocsin.respond.live.sinks.dispatch import Dispatcher
from tocsin.respond.live.state.ledger import Ledger
from tocsin.respond.live.state.store import Store
from tocsin.respond.live.unenforced import Unenforced
from tocsin.respond.policy.model import Policy
from tocsin.respond.windows import stamp

log = logging.getLogger("tocsin")

WIDEST = {4: 16, 6: 32}  # prefix lengths
REVIEW = 30.0  # seconds between two looks at all the blocks in force
CAPPED = "the hourly cap is reached"


@lru_cache(maxsize=1)
def _own_addresses(period: float) -> set[str]:
    return own_addresses()


def notice(now: float, note: str, action: str = NOTIFY, source: str | None = None) -> Decision:
    """A decision that no policy made."""
    return Decision(stamp(now), now, source, action, None, None, (), note)


class Responder:
    """A record is planned, saved, carried out and saved again. What a kill cuts short is done at the next start.

    `local` are the sinks that every run has. A `replay` has no others.
    """

    def __init__(
        self,
        store: Store,
        local: Sequence[Sink],
        enforce: bool,
        replay: bool,
        now: Callable[[], float],
        speed: float,
        wake: Callable[[], None],
    ):
        self.store, self.enforce, self.now = store, enforce, now
        self._local, self._replay, self._speed = local, replay, speed
        self.watcher: str = store.get("watcher") or secrets.token_hex(8)
        store.set("watcher", self.watcher)
        self.ledger = Ledger(store)
        self.sinks, self.unenforced = Dispatcher(self.ledger, wake), Unenforced()
        # For our own blocks and for the fleet's: how many were made in each minute.
        self._made = {kind: Counter(dict(store.get(f"{kind} blocks", []))) for kind in (ALARM, FLEET)}
        self._lifted: dict[str | None, int] = {}  # the last id at which a source was unblocked
        self._lifted_at: dict[str | None, float] = {}  # and when, if by hand
        self._reviewed = -REVIEW

    def configure(self, policy: Policy, config: WatchConfig) -> None:
        """Take up a policy and a configuration. If that raises, nothing has changed."""
        sinks, actions = list(self._local), {rung.action for rung in policy.ladder}
        holding = {block.sink for block in self.ledger.blocks.values()}
        sinks += [] if self._replay else registry.notifiers(config)
        if self.enforce:
            sinks += registry.enforcers(config, actions, holding, self.watcher, self.now, self._speed)
        blocks = policy.per == "source" or bool(config.fleet)
        self.guard, self.config = ProtectedAddresses(config.protect, strict=self.enforce and blocks), config
        self._spared = never_blocked(config)
        for record in self.sinks.configure(sinks):
            self._fail(record, "its sink was removed")
        self._reviewed = -REVIEW

    def resume(self, block_seconds: float) -> None:
        """Put the blocks back, as after a reboot, and finish what the last run left undone."""
        self.review()
        if own := self.sinks.deliveries.get(firewall.NAME):
            try:
                own.sink.reconcile(self.sinks.held_by(firewall.NAME))
            except TocsinError as error:
                raise TocsinError(f"cannot enforce, which takes root or CAP_NET_ADMIN: {error}") from error
        if self.enforce:
            self.unenforced.load(self.store, self.now(), block_seconds)
        for record in self.ledger.unsettled():
            actor = self.sinks.actor(record) if record.enforced and record.action != UNBLOCK else None
            place = self.sinks.places.get(actor.sink.name, {}) if actor and actor.sink.once else {}
            if place.get("running") == record.id:
                log.error("the command for decision %d was cut short, and is not run again", record.id)
                self._fail(record, "the command was cut short")
            elif not record.enforced or record.action == UNBLOCK or record.id <= place.get("cursor", 0):
                self.ledger.note(record, done=True)
            else:
                self._act(record)

    def _record(self, decision: Decision, kind: str, backlog: bool = False, **more: Any) -> Record:
        self.ledger.last_id += 1
        deliver = self.enforce and not backlog and kind != FLEET
        own: dict[str, Any] = {
            "kind": kind,
            "backlog": backlog,
            "deliver": deliver,
            "made": self.now(),
            "watcher": self.watcher,
        }
        return Record(**vars(decision) | more, **own, id=self.ledger.last_id)

    def plan(
        self, decision: Decision, seconds: float, kind: str = ALARM, age: float = 0.0, backlog: bool = False
    ) -> None:
        """Apply the guards to a decision, whose source is an address or a range, and whose action lasts `seconds`.

        `age` is that of its line. `backlog` says that the line was in the log before this state first saw it.
        """
        old, now, source = age > self.config.max_age, self.now(), decision.source
        withheld = None if decision.action == NOTIFY else self._objection(source, kind, old)
        if kind == FLEET and source and not withheld and (why := self._spared.find(source)):
            withheld = f"the source is {why}"  # the engine's guards have not seen it
        # After a restart on a full disk, a line may be judged again that an engineer has since overruled.
        lifted_at = max(self._lifted_at.get(source, 0), self._lifted_at.get(None, 0))
        if overruled := source and kind == ALARM and now - age < lifted_at <= now:
            withheld = None if decision.action == NOTIFY else "it was lifted"
        if withheld:
            changes = {"action": NOTIFY, "wanted": decision.action, "withheld": withheld}
            self.ledger.note(self._record(decision, kind, old and backlog, **changes), done=True)
            if self.enforce and kind == ALARM and not overruled:
                self.unenforced.add(decision, seconds, now - age)
        elif decision.action == NOTIFY or not self.enforce:
            self.ledger.note(self._record(decision, kind, old and backlog), done=True)
        else:
            held = self.ledger.blocks.get((source or "", decision.action))
            until = max(now + seconds, held.until if held else 0.0) if source else None
            self._made.get(kind, Counter())[now // MINUTE] += 1
            self._act(self._record(decision, kind, enforced=True, until=until))

    def announce(self, fault: str) -> None:
        self.plan(notice(self.now(), fault), 0, HEALTH)

    def retry(self, events: pl.DataFrame, present: float) -> None:
        """Act on the sources that are still at it, and whose action has not taken effect."""
        for decision, seconds in self.unenforced.due(events, present - self.config.max_age, self.now()):
            if not self._objection(decision.source, ALARM):
                note = f"decided at {decision.time}, but not in effect until now"
                self.unenforced.tried(decision.source)
                self.plan(replace(decision, time=stamp(present), seconds=present, note=note), seconds)

    def obey(self, order: Order, kind: str) -> None:
        now = self.now()
        if order.action != UNBLOCK:
            held = self.ledger.blocks.get((order.source or "", order.action))
            if kind == MANUAL or not held or held.until < now + order.seconds - firewall.SLACK:
                self.plan(notice(now, order.why, order.action, order.source), order.seconds, kind)
            return
        self._lifted[order.source] = self.ledger.last_id
        if kind == MANUAL:
            self._lifted_at[order.source] = order.made
        self.unenforced.forget(order.source)
        for source in (
            [order.source] if order.source else list(dict.fromkeys(s for s, _ in self.ledger.blocks))
        ):
            if self._lift(source) or kind == MANUAL:
                record = self._record(notice(now, order.why, UNBLOCK, source), kind, enforced=self.enforce)
                self.ledger.note(record, done=True)

    def _lift(self, source: str) -> bool:
        for block in (lifted := self.ledger.lift(source)):
            self.sinks.lift_from(block.sink)
        return bool(lifted)

    def protects(self, source: str | None) -> str | None:
        """Why this address or range must not be blocked."""
        if not source or "/" not in source or source.endswith("/64"):
            return source and self.guard.protects(source)
        network = ipaddress.ip_network(source)
        if network.prefixlen < WIDEST[network.version]:
            return f"wider than /{WIDEST[network.version]}"
        spared = (*SPECIAL, *self.config.protect, *_own_addresses(time.monotonic() // REFRESH))
        return next(
            (f"a range that holds {own}" for own in spared if network.overlaps(ipaddress.ip_network(own))),
            None,
        )

    def _objection(self, source: str | None, kind: str | None = None, old: bool = False) -> str | None:
        try:
            if why := self.protects(source):
                return f"the source is {why}"
        except TocsinError as error:
            return f"this host's own addresses are not known: {error}"
        if not self.enforce:
            return None
        return "the line is too old" if old else CAPPED if kind and self._is_capped(kind) else None

    def _is_capped(self, kind: str) -> bool:
        own = self.config.fleet if kind == FLEET else self.config
        return own is not None and kind in self._made and self._made[kind].total() >= own.max_blocks_per_hour

    def _act(self, record: Record) -> None:
        self.ledger.note(record, done=False)
        if actor := self.sinks.actor(record):
            actor.queue.append((record.id, record))
            actor.offered = record.id
        else:
            behind = " behind a proxy; see deny_list" * record.forwarded
            self._fail(record, f"nothing is set up to {record.action}{behind}")

    def _was_lifted(self, record: Record) -> bool:
        last = max(self._lifted.get(record.source, 0), self._lifted.get(None, 0))
        return record.source is not None and record.id <= last

    def _allows(self, record: Record) -> bool:
        """The guards once more, since a record may have waited."""
        old = self.now() - record.made > self.config.max_age
        if why := "it was lifted" if self._was_lifted(record) else self._objection(record.source, None, old):
            self._fail(record, why)
        return not why

    def _fail(self, record: Record, why: str) -> None:
        self.ledger.note(replace(record, enforced=False, until=None, withheld=why), done=True)
        if (made := self._made.get(record.kind)) and made[record.made // MINUTE] > 0:
            made[record.made // MINUTE] -= 1
        if record.kind == ALARM and record.until and not self._was_lifted(record):
            self.unenforced.add(record, record.until - record.made, record.made)

    def advance(self) -> list[Record]:
        """Take in what the sinks have done, and prepare their next batches. Returns the records now settled."""
        for name, record, failure in self.sinks.collect():
            if failure:
                self._fail(record, f"{name} {failure}")
            elif self._was_lifted(record):
                self.sinks.lift_from(name)
                self._fail(record, "it was lifted")
            else:
                self.ledger.note(record, done=True)
                if record.source and record.until:
                    self.ledger.hold(InForce(record.source, record.action, record.id, record.until, name))
                    self.unenforced.forget(record.source)
        settled = self.ledger.settle()
        self.sinks.prepare(self.now() - self.config.retry_for, self._allows)
        return settled

    def review(self) -> None:
        """Forget what has run out, and lift the blocks on addresses that have become protected."""
        now = self.now()
        self.ledger.expire(now)
        for made in self._made.values():
            for minute in [minute for minute in made if not 0 <= now // MINUTE - minute < 60]:
                del made[minute]
        if time.monotonic() - self._reviewed < REVIEW:
            return
        self._reviewed = time.monotonic()
        self.unenforced.expire(now)
        self._lifted_at = {
            key: at for key, at in self._lifted_at.items() if 0 <= now - at < self.config.max_age
        }
        if not self.sinks.is_working:
            self._lifted.clear()
        for source in {source for source, _ in self.ledger.blocks} if self.enforce else ():
            if (why := self._objection(source)) and why.startswith("the source"):
                log.warning("the block on %s is lifted: %s", source, why)
                self._lift(source)

    def faults(self) -> dict[str, str]:
        found = {name: f"{name} {own.problem}" for name, own in self.sinks.deliveries.items() if own.problem}
        for kind, whose in ((ALARM, "attackers are not"), (FLEET, "what the fleet blocks is not")):
            if self.enforce and self._is_capped(kind):
                found[f"{kind} cap"] = f"{CAPPED}, so {whose} blocked; see max_blocks_per_hour"
        return found

    def repairs(self) -> list[str]:
        """What the sinks have had to put right since the last call."""
        own = self.sinks.deliveries.items()
        return [f"{name} {each.repairs.pop(0)}" for name, each in own for _ in range(len(each.repairs))]

    def save(self) -> None:
        """Write, inside the caller's transaction."""
        self.ledger.save()
        self.store.set("sinks", self.sinks.save())
        if firewall.NAME in self.sinks.deliveries:
            self.store.set("nftables", self.config.nftables.table)
        for kind, made in self._made.items():
            self.store.set(f"{kind} blocks", list(made.items()))
