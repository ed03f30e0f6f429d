"""Replay a policy and its baselines over past logs, and score them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import islice
from os import PathLike
from typing import Any

import numpy as np
import polars as pl

from tocsin.core.seeds import generator
from tocsin.core.units import HOUR, WEEK
from tocsin.identify.encode import Encoder
from tocsin.identify.records import STEP, Records
from tocsin.logs import ReadOptions
from tocsin.respond.decider import Decider, Decision
from tocsin.respond.engine import Engine
from tocsin.respond.evaluation.results import Alarm, Backtest, Busy, Point, RuleResult, Timeline
from tocsin.respond.evaluation.scoring import VERDICTS, Guessing, Truth, median_delay
from tocsin.respond.guards import GuardSettings
from tocsin.respond.history import History, Incidents, Logs, Site, load_history
from tocsin.respond.incidents.incident import Incident
from tocsin.respond.ladder import Mode
from tocsin.respond.learning.findings import noisiest, tally
from tocsin.respond.learning.inject import inject
from tocsin.respond.policy.builtin import policy_named
from tocsin.respond.policy.model import Policy
from tocsin.respond.windows import INTRUSION, covered, of_kind, stamp

TIMELINE_BINS = 1500
BUSIEST = 10
# Each rule's curve tries its own threshold times these, until one raises more than MOST_SWEPT alarms on a site.
SWEEP = (3.0, 2.0, 1.6, 1.3, 1.15, 1.0, 0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2)
MOST_SWEPT = 1000


def backtest(
    policy: Policy | str | PathLike[str],
    logs: Logs,
    incidents: Incidents = None,
    *,
    site_per_file: bool = False,
    options: ReadOptions | None = None,
    settings: GuardSettings | None = None,
    curves: bool = True,
    seed: int = 0,
) -> Backtest:
    """Replay the logs as a live run would have met them. `curves` also tries other thresholds of each rule."""
    policy = policy_named(policy)
    engine = Engine(policy)  # first, so that the policy's own signatures stand for themselves
    encoder, scope = engine.encoder, engine.rule.scopes[0]
    history = load_history(
        logs,
        incidents,
        per=policy.per,
        site_per_file=site_per_file,
        options=options,
        tuning=policy.tuning,
        encoder=encoder,
        settings=settings,
    )
    labelled = any(of_kind(site.windows, (INTRUSION,)) for site in history.sites)
    real = attacked = [Truth(site, scope, encoder, labelled) for site in history.sites]
    if not labelled:
        mixed = [inject(site, encoder, scope.acts, generator(seed, "backtest")) for site in history.sites]
        attacked = [Truth(site, scope, encoder, True) for site in mixed]
    run = _Run(policy, encoder, settings, real, attacked, SWEEP if curves else (1.0,))
    return Backtest(
        policy=policy,
        ours=run.rule(None),
        baselines={name: run.rule(name) for name in policy.baselines},
        intrusions=[window for truth in attacked for window in truth.intrusions],
        injected=not labelled,
        quiet_weeks=sum(truth.quiet_seconds for truth in real) / WEEK,
        overlaps=_overlaps(policy, history),
        timelines=run.timelines,
        incidents=run.incidents,
        alerts=sum(int(site.events["count"].sum()) for site in history.sites),
        passed_over=_passed_over(history, engine, run.incidents),
        noisiest=noisiest([site.events for site in history.sites], encoder),
        missed_windows=history.missed_windows,
    )


@dataclass
class _Run:
    """Runs each rule on the `real` sites for its alarms, and on the `attacked` ones for its delays."""

    policy: Policy
    encoder: Encoder
    settings: GuardSettings | None
    real: list[Truth]
    attacked: list[Truth]
    sweep: Sequence[float]
    timelines: list[Timeline] = field(default_factory=list)
    incidents: list[Incident] = field(default_factory=list)

    def _evidence(self, baseline: str | None, site: Site) -> tuple[Engine, Records]:
        engine = Engine(self.policy, baseline, self.encoder, self.settings)
        least = engine.response.thresholds[0] * min(self.sweep)
        return engine, engine.detector.score(
            site.events, least=least if engine.rule.mode == Mode.STATISTIC else -math.inf
        )

    def rule(self, baseline: str | None) -> RuleResult:
        alarms: list[Alarm] = []
        guessing, false = Guessing(), dict.fromkeys(self.sweep, 0)
        delays: dict[float, list[float | None]] = {factor: [] for factor in self.sweep}
        for truth, target in zip(self.real, self.attacked, strict=True):
            engine, evidence = self._evidence(baseline, truth.site)
            correlator = engine.decider.correlator
            # One series of ids for all the sites.
            correlator.last_id = max((alarm.incident or 0 for alarm in alarms), default=0)
            correlator.changed = None if baseline else {}
            decisions = [
                *engine.decider.decide(truth.site.events, evidence),
                *engine.decider.release(math.inf),
            ]
            own: list[Any] = decisions  # in place, since there may be hundreds of thousands
            for place, verdict in enumerate(truth.verdicts(decisions)):
                own[place] = Alarm(**vars(own[place]), site=truth.site.name, verdict=verdict)
            alarms += own
            if not baseline:
                self._keep(engine, truth.site, evidence, own)
            if truth.ordinary is not None:
                top, fixed = len(engine.response.actions), engine.rule.fixed
                blocks = [(d.source, d.seconds) for d in decisions if d.source and d.rung == top]
                guessing += truth.guessing(blocks, engine.rule.hold if fixed else self.policy.block_seconds)
            targeted = evidence if target is truth else self._evidence(baseline, target.site)[1]
            for factor in list(false):
                swept = decisions if factor == 1 else _swept(engine, truth, evidence, factor)
                hits = swept if target is truth else _swept(engine, target, targeted, factor)
                if swept is None or hits is None:
                    false = {other: count for other, count in false.items() if other > factor or other == 1}
                if factor in false:
                    false[factor] += truth.false_incidents(swept or [], truth.verdicts(swept or []))
                    delays[factor] += target.delays(hits or [])
        lengths = [window.until - window.start for truth in self.attacked for window in truth.intrusions]
        curve = {
            f: _point(f * engine.response.thresholds[0], false[f], delays[f], lengths) for f in sorted(false)
        }
        return RuleResult(
            engine.rule.text,
            alarms,
            delays[1.0],
            curve[1.0],
            list(curve.values()),
            None if truth.ordinary is None else guessing,
        )

    def _keep(self, engine: Engine, site: Site, evidence: Records, alarms: list[Alarm]) -> None:
        self.timelines.append(_timeline(site, evidence, Decider(engine.rule, engine.response, self.encoder)))
        cases = engine.decider.correlator.changed or {}
        for alarm in alarms:
            incident = cases[alarm.incident or 0].incident
            verdicts = (alarm.verdict, incident.verdict or alarm.verdict)
            incident.site, incident.verdict = site.name, min(verdicts, key=VERDICTS.index)
        self.incidents += [case.incident for case in cases.values()]
        cases.clear()


def _swept(engine: Engine, truth: Truth, evidence: Records, factor: float) -> list[Decision] | None:
    """The decisions that bear on a score, with every threshold scaled. None if there are too many."""
    rule, events = engine.rule, truth.site.events
    rule = replace(rule, shifts={scope: shift * factor for scope, shift in rule.shifts.items()})
    response = replace(engine.response, thresholds=[level * factor for level in engine.response.thresholds])
    only = (
        None if truth.ordinary is None else truth.ordinary | covered(truth.intrusions, events, truth.encoder)
    )
    decisions = Decider(rule, response, engine.encoder).decide(events, evidence, only)
    found = list(decisions if factor == 1 else islice(decisions, MOST_SWEPT + 1))
    return found if factor == 1 or len(found) <= MOST_SWEPT else None


def _point(threshold: float, false_alarms: int, delays: list[float | None], lengths: list[float]) -> Point:
    waited = [length if delay is None else delay for delay, length in zip(delays, lengths, strict=True)]
    caught = sum(delay is not None for delay in delays)
    return Point(float(threshold), false_alarms, caught, median_delay(delays), float(np.mean(waited or 0)))


def _timeline(site: Site, evidence: Records, decider: Decider) -> Timeline:
    times = site.events["log_time"]
    edges = np.linspace(site.start, max(site.end, site.start + STEP) + STEP, TIMELINE_BINS + 1)
    counts = np.histogram(times, edges, weights=site.events["count"].astype(np.float64))[0]
    highest = np.zeros(TIMELINE_BINS)
    for rows, _, levels, _ in decider.climb(site.events, evidence):
        bins = (np.searchsorted(edges, times[rows["event"]], side="right") - 1).clip(0, TIMELINE_BINS - 1)
        np.maximum.at(highest, bins, levels - decider.shifts[rows["scope"]])
    return Timeline(site.name, edges[:-1], counts, highest + decider.filter.prior, site.windows, site.late)


def _passed_over(history: History, engine: Engine, incidents: list[Incident]) -> list[Busy]:
    """The entities with the most alerts that no incident names."""
    found, encoder = list[Busy](), history.encoder
    for site in history.sites:
        for column in dict.fromkeys(scope.field for scope in engine.rule.scopes if scope.field):
            kind = {"source": "addresses"}.get(column, f"{column}s")
            named = {name for own in incidents if own.site == site.name for name in getattr(own, kind, ())}
            counts = tally([site.events], column, "signature").filter(pl.col(column) != 0)
            counts = counts.group_by(column).agg(pl.sum("alerts"), pl.first("signature"))
            busy = (
                Busy(column, name, site.name, alerts, str(encoder.signatures[signature]))
                for key, alerts, signature in counts.sort("alerts", column, descending=True).iter_rows()
                if (name := str(encoder.name(column, key))) not in named
            )
            found += islice(busy, BUSIEST)
    return sorted(found, key=lambda busy: -busy.alerts)[:BUSIEST]


def _overlaps(policy: Policy, history: History) -> list[str]:
    """Where the logs share time with those that the policy learned from."""
    several, found = len(policy.calibration.learned_from) > 1, []
    names = {learned.site for learned in policy.calibration.learned_from}
    for site in history.sites:
        for learned in policy.calibration.learned_from:
            first, last = (datetime.fromisoformat(text).timestamp() for text in (learned.start, learned.end))
            start, end = max(first, site.start), min(last, site.end)
            # Other sites may share the calendar. Under another name, the same ends give the same log away.
            other = site.name != learned.site and (several or site.name in names)
            same_ends = abs(first - site.start) < HOUR / 60 and abs(last - site.end) < HOUR / 60
            if start < end and (not other or same_ends):
                found.append(f"{site.name} from {stamp(start)} to {stamp(end)}")
    return found
