"""Replaying quiet time under models that were fitted without it, and setting aside what is not quiet."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tocsin.core.arrays import Bools
from tocsin.core.units import DAY, HOUR, MINUTE
from tocsin.identify.encode import source_name
from tocsin.identify.evidence import KINDS, Entities
from tocsin.identify.records import Records, chunks, select
from tocsin.identify.visits import break_ins
from tocsin.respond.decider import Response
from tocsin.respond.detector import DetectionRule, Detector
from tocsin.respond.history import History, Site, elapsed, observed
from tocsin.respond.incidents.correlation import OPEN_FOR
from tocsin.respond.ladder import Mode
from tocsin.respond.learning.calibrate import Replay, outlier_level
from tocsin.respond.learning.goal import Goal
from tocsin.respond.policy.model import Watched
from tocsin.respond.rules import Scopes, belief_rule
from tocsin.respond.scope import scopes_of
from tocsin.respond.windows import IGNORE, INTRUSION, QUIET, Window, covered, merged, of_kind

FOLDS = 6
MANY_EVENTS, FEW_FOLDS = 200_000, 3  # with so many events, two thirds of them are plenty to fit to
TOP_SHARE = 0.1  # and no threshold lies below this share of a statistic's values
ALWAYS_OUTLYING = 35.0  # a peak that is suspected, however heavy the tail
OUTLIERS = 1 / (2 * DAY)  # at most this many episodes a second are taken to lie outside the usual tail
SUSPECTED = "suspected"
BEFORE, AFTER = 30 * MINUTE, HOUR  # an alarm's episode
MOST_SET_ASIDE = 0.3  # if more than this stands out, then standing out is what the site does
VOUCHED_REPEATS = 2
LONGEST_STRETCH = 250_000  # events that are copied at a time

Folds = dict[int, Scopes]


@dataclass(frozen=True)
class TimeBlock:
    """The events of a site from `start` up to `stop`, held out together with the rest of their fold."""

    site: Site
    fold: int
    start: int
    stop: int

    def of(self, rows: Records | Bools) -> np.ndarray:
        return rows[self.start : self.stop]


def _blocks(sites: Sequence[Site], folds: int) -> list[TimeBlock]:
    """With three sites or more, whole sites are held out. Otherwise stretches of time are."""
    if len(sites) >= 3:
        return [TimeBlock(site, k % FOLDS, 0, len(site.events)) for k, site in enumerate(sites)]
    blocks = []
    for site in sites:
        clock = elapsed(site.events)
        cuts = [0, *np.searchsorted(clock, clock[-1] * np.arange(1, folds + 1) / folds + 1e-3, side="right")]
        blocks += [TimeBlock(site, k, cuts[k], cuts[k + 1]) for k in range(folds) if cuts[k] < cuts[k + 1]]
    return blocks


@dataclass(frozen=True)
class Stretches:
    """Unbroken runs of events, each with those of it to keep. One run is copied at a time."""

    runs: Sequence[tuple[Records, Bools]]

    def __iter__(self) -> Iterator[Records]:
        for events, keep in self.runs:
            for start in range(0, len(events), LONGEST_STRETCH):
                span = slice(start, start + LONGEST_STRETCH)
                if len(some := select(events[span], keep[span])):
                    yield some


class CrossFit:
    """A history cut into folds. `suspected` grows as outlying episodes are set aside."""

    def __init__(self, history: History, goal: Goal):
        self.encoder, self.sites = history.encoder, history.sites
        self._many = sum(len(site.events) for site in self.sites) > MANY_EVENTS
        self.blocks = _blocks(self.sites, FEW_FOLDS if self._many else FOLDS)
        self.acts = any(scope.acts for scope in scopes_of(goal.per).values())
        self.scopes = {
            name: scope
            for name, scope in scopes_of(goal.per).items()
            if scope.field is None or any(site.events[scope.field].any() for site in self.sites)
        }
        self._response = Response((), (), goal.onset, goal.block_seconds)
        self._vouched = {
            site.name: covered(of_kind(site.windows, (QUIET,)), site.events, self.encoder)
            for site in self.sites
        }
        self._ordinary = {site.name: self._known_quiet(site) for site in self.sites}
        self._set(merged(w for site in self.sites for w in self._break_ins(site)) if self.acts else [])

    def _known_quiet(self, site: Site) -> Bools:
        known = np.ones(len(site.events), np.bool_)
        for scope in self.scopes.values():
            known &= scope.ordinary(site.events) if scope.ordinary else True
        vouched = [window for window in of_kind(site.windows, (QUIET,)) if window.source]
        return known | covered(vouched, site.events, self.encoder)

    def _break_ins(self, site: Site) -> list[Window]:
        """Logins after a long run of failures, unless someone has labelled them."""
        found = select(site.events, break_ins(site.events))
        return [
            Window(time - HOUR, time + AFTER, SUSPECTED, site.name, source_name(source))
            for time, source in found[~covered(site.windows, found, self.encoder)][
                ["log_time", "source"]
            ].tolist()
        ]

    def _set(self, suspected: list[Window]) -> None:
        """Work out what is quiet with these episodes set aside: `seconds` of it in all."""
        self.suspected, self.seconds = suspected, 0.0
        self._quiet: dict[str, Bools] = {}
        self._unbroken: dict[str, Bools] = {}
        for site in self.sites:
            windows = of_kind(site.windows, (INTRUSION, IGNORE)) + [
                w for w in suspected if w.site == site.name
            ]
            self.seconds += observed(site.events, windows)
            self._quiet[site.name] = ~covered(windows, site.events, self.encoder)
            self._unbroken[site.name] = ~covered([w for w in windows if w.whole], site.events, self.encoder)

    def quiet(self, without: int | None = None, only: Mapping[str, Bools] | None = None) -> Stretches:
        """The quiet events outside one fold, or `only` some of them, by site."""
        runs = []
        for site in self.sites:
            inside = self._unbroken[site.name].copy()
            for block in self.blocks:
                if block.site is site and block.fold == without:
                    block.of(inside)[:] = False
            keep = self._quiet[site.name] & only[site.name] if only else self._quiet[site.name]
            edges = np.flatnonzero(np.diff(inside, prepend=False, append=False)).reshape(-1, 2)
            runs += [(site.events[start:stop], keep[start:stop]) for start, stop in edges]
            if not self.acts and (vouched := self._vouched[site.name] & inside & keep).any():
                # Once is no habit, unless someone says so.
                runs += [(site.events, vouched)] * VOUCHED_REPEATS
        return Stretches(runs)

    @cached_property
    def _intrusions(self) -> list[tuple[Records, set[int]]]:
        found = []
        for site in self.sites:
            for window in of_kind(site.windows, (INTRUSION,)):
                inside = covered([window], site.events, self.encoder)
                folds = {block.fold for block in self.blocks if block.site is site and block.of(inside).any()}
                found += [(select(site.events, inside), folds)] if folds else []
        return found

    def intrusions(self, without: int | None = None) -> list[Records]:
        """The events of each labelled intrusion that has none in one fold."""
        return [events for events, folds in self._intrusions if without not in folds]

    def fit(self, without: int | None = None, only: Mapping[str, Bools] | None = None) -> Scopes:
        quiet = self.quiet(without, only)
        return {
            name: Watched.model_construct(
                evidence={
                    kind: KINDS[kind].fit(quiet, Entities(scope.field, self.encoder))
                    for kind in scope.evidence
                }
            )
            for name, scope in self.scopes.items()
        }

    def labelled(self, scopes: Scopes, without: int | None) -> Scopes:
        """The models, with what the labelled intrusions outside one fold teach."""
        taught = {}
        for name, watched in scopes.items():
            given = self.intrusions(without), Entities(self.scopes[name].field, self.encoder)
            evidence = {
                kind: KINDS[kind].with_intrusions(own, *given) for kind, own in watched.evidence.items()
            }
            taught[name] = watched.model_copy(update={"evidence": evidence})
        return taught

    def replay(self, rules: Mapping[int, DetectionRule]) -> Replay:
        """The evidence in each block's quiet time, under the rule of that block's fold."""
        blocks, first = [], min(rules)
        whole = [TimeBlock(site, first, 0, len(site.events)) for site in self.sites]
        for block in self.blocks if rules[first].fitted else whole:
            rule, name = rules[block.fold], block.site.name
            events = block.of(block.site.events)
            top = TOP_SHARE if self._many and rule.mode == Mode.STATISTIC else 1.0
            rows = Detector(rule, self.encoder).score(events, block.of(self._ordinary[name]), top=top)
            blocks.append((events, select(rows, block.of(self._quiet[name])[rows["event"]])))
        return Replay(blocks, max(self.seconds, 1.0), rule, self._response, self.encoder, self._source_hours)

    @cached_property
    def _source_hours(self) -> int:
        stretches = self.quiet(only=self._ordinary) if self.acts else ()
        return sum(
            len(np.unique(some["source"] ^ ((some["time"] // HOUR).astype(np.uint64) << np.uint64(40))))
            for events in stretches
            for _, some in chunks(events)
        )

    def set_aside(self) -> Folds:
        """List the episodes that stand far out as suspected, and return the folds' models without them.

        The first suspects are judged afresh, under models that were fitted without them.
        """
        known, numbers = self.suspected, sorted({block.fold for block in self.blocks})
        if not self.acts:
            # An attack that came several times vouches for itself in every fold. So first look under a
            # model of only what most stretches of time have in common.
            self._suspect(dict.fromkeys(numbers, self.fit(only=self._common())), known, generous=True)
        folds = self._fit_folds(numbers)
        before = self.suspected
        self._suspect(folds, known)
        if self.suspected != before:
            folds = self._fit_folds(numbers)
            self._suspect(folds, self.suspected)
        return folds

    def _fit_folds(self, numbers: list[int]) -> Folds:
        return {fold: self.fit(fold) for fold in numbers}

    def _common(self) -> dict[str, Bools]:
        """The events whose signature fires in more than a third of all stretches of time."""
        pieces = [block for site in self.sites for block in _blocks([site], FOLDS)]
        seen = Counter(key for b in pieces for key in np.unique(b.of(b.site.events)["signature"]).tolist())
        common = [key for key, count in seen.items() if count > len(pieces) // 3]
        return {site.name: np.isin(site.events["signature"], common) for site in self.sites}

    def _suspect(self, folds: Folds, known: list[Window], generous: bool = False) -> None:
        """Set aside the `known` episodes, and the time around each outlying alarm, the highest first.

        If `generous`, the highest few peaks are outlying whatever the others are like.
        """
        self._set(known)
        least, most = (1 - MOST_SET_ASIDE) * self.seconds, math.ceil(OUTLIERS * self.seconds)
        replay = self.replay({fold: belief_rule(scopes) for fold, scopes in folds.items()}).steadied()
        limits = {}
        for number, (name, scope) in enumerate(self.scopes.items()):
            peaks = np.sort(replay.peaks(number))
            level = peaks[: -most - 1].max(initial=0) if generous else outlier_level(peaks, most)
            limits[name] = float(np.clip(level, scope.outlying, ALWAYS_OUTLYING))
        found, replay = [], replay.shifted(limits)
        for block, (events, evidence) in zip(self.blocks, replay.blocks, strict=True):
            vouched = [Window(w.start, w.end, QUIET) for w in of_kind(block.site.windows, (QUIET,))]
            for rows, alarms, _, _ in replay.decider([0.0]).climb(events, evidence):
                rows, levels = rows[alarms["row"]], alarms["level"]
                odd = (alarms["rung"] == 0) & ~covered(vouched, events[rows["event"]], self.encoder)
                for row, level in zip(rows[odd], levels[odd], strict=True):
                    time, acts = (
                        float(events[row["event"]]["log_time"]),
                        replay.rule.scopes[row["scope"]].acts,
                    )
                    # Setting one source aside costs no quiet time, and an intrusion goes on after its loudest part.
                    start, end = (
                        (time - DAY / 2, time + DAY / 2) if acts else (time - BEFORE, time + OPEN_FOR)
                    )
                    source = source_name(int(row["key"])) if acts else None
                    found.append((level, Window(start, end, SUSPECTED, block.site.name, source)))
        outliers = [window for _, window in sorted(found, key=lambda pair: -pair[0])]
        self._set(merged(known + outliers))
        while self.seconds < least:
            outliers = outliers[: len(outliers) * 2 // 3]
            self._set(merged(known + outliers))
