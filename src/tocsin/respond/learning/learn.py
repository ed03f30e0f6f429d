"""From logs and a budget, or costs, to a policy."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from os import PathLike
from typing import Any

from tocsin.core.config import Config, load_config, validate
from tocsin.core.errors import TocsinError, unknown
from tocsin.core.jsonable import jsonable
from tocsin.core.seeds import generator
from tocsin.core.units import DAY, HOUR, WEEK, format_duration, parse_duration
from tocsin.identify.baselines import cusum_allowance
from tocsin.identify.counts import CountModel, fit_counts
from tocsin.identify.evidence import KINDS
from tocsin.identify.evidence.logins import FORGIVING
from tocsin.identify.evidence.step_counts import count_histogram
from tocsin.identify.records import STEP, select
from tocsin.logs import ReadOptions
from tocsin.respond.draws import attacker_stake
from tocsin.respond.guards import GuardSettings
from tocsin.respond.history import History, Incidents, Logs, Site, load_history, observed
from tocsin.respond.learning import thresholds
from tocsin.respond.learning.calibrate import Replay, false_alarm_rates, meet_budget, share_budget
from tocsin.respond.learning.crossfit import CrossFit, Folds
from tocsin.respond.learning.findings import findings
from tocsin.respond.learning.goal import DEFAULT_BUDGET, MODELS, Costs, Goal, parse_budget
from tocsin.respond.learning.inject import inject
from tocsin.respond.learning.services import service_gains
from tocsin.respond.policy.model import MAX_RUNGS, ActionName, Models, Policy, Rung, Stopping, Watched
from tocsin.respond.policy.tuning import Mute, Tuning
from tocsin.respond.rules import Scopes, rules
from tocsin.respond.scope import scopes_of
from tocsin.respond.windows import covered

log = logging.getLogger("tocsin")


class _Ladder(Config):
    ladder: list[ActionName]


def learn(
    logs: Logs,
    incidents: Incidents = None,
    *,
    false_alarms: str | None = None,
    costs: Costs | str | PathLike[str] | None = None,
    per: str = "site",
    site_per_file: bool = False,
    model: str = "signatures",
    ladder: Sequence[str] | None = None,
    block_for: str | float = "4h",
    muted: Sequence[str | Mute] = (),
    always: Sequence[str] = (),
    options: ReadOptions | None = None,
    settings: GuardSettings | None = None,
    seed: int = 0,
    equilibrium: bool = False,
    caught: str | float | None = None,
) -> Policy:
    """Learn when to respond, from log files or a table of events.

    Give a budget such as `false_alarms="1/week"`, which is the default, or `costs`. `incidents` are optional
    labels. `ladder` names an action for each stop: by default "notify" for a site, and "block" per source.
    With `equilibrium`, the threshold is drawn in secret, against an attacker who loses `caught` if it is caught.
    """
    acts = any(scope.acts for scope in scopes_of(per).values())
    if model not in MODELS or (acts and model != MODELS[0]):
        raise TocsinError(unknown(f"model for a policy per {per}", model, MODELS[: 1 if acts else 3]))
    if false_alarms is not None and costs is not None:
        raise TocsinError("give a false-alarm budget or costs, not both")
    actions = validate({"ladder": list(ladder or ["block" if acts else "notify"])}, _Ladder).ladder
    if len(actions) > MAX_RUNGS:
        raise TocsinError(f"found a ladder of {len(actions)} actions; allowed: up to {MAX_RUNGS}")
    if not acts and {"block", "rate-limit"} & set(actions):
        raise TocsinError(
            "a policy for the whole site has no address to block or limit. Add --per source, or name an "
            "action of your own and give it a command in the watch configuration"
        )
    if not 1 <= parse_duration(block_for) <= 365 * DAY:
        raise TocsinError(f"found a block of {block_for}; allowed: from 1 s to a year")
    if isinstance(costs, str | PathLike):
        costs = load_config(costs, Costs)
    budget = None if costs else parse_budget(DEFAULT_BUDGET if false_alarms is None else false_alarms)
    stake = attacker_stake(equilibrium, caught)
    tuning = Tuning(muted=list(muted), always=list(always))
    goal = Goal(budget, costs, per, model, tuple(actions), parse_duration(block_for), tuning, seed, stake)
    history = load_history(
        logs,
        incidents,
        per=per,
        site_per_file=site_per_file,
        options=options,
        tuning=tuning,
        settings=settings,
    )
    return learn_from(history, goal)


def learn_from(history: History, goal: Goal) -> Policy:
    """`learn`, on logs that are already in memory."""
    fit = CrossFit(history, goal)
    _check(fit)
    folds, scopes = fit.set_aside(), fit.fit()
    longest = max(history.sites, key=lambda site: len(site.events))
    injected = inject(replace(longest, windows=[]), history.encoder, fit.acts, generator(goal.seed, "inject"))
    models = Models() if fit.acts else _count_models(fit, injected, goal.count_method)
    belief = "sources" if fit.acts else "signatures"
    name = belief if goal.model == MODELS[0] else "count-model"

    def replay_of(other: str, folds: Folds) -> Replay:
        return fit.replay({fold: rules(own, models, name)[other] for fold, own in folds.items()})

    # Costs leave the scopes' shares to be settled at the usual budget.
    replay, budget = replay_of(belief, folds).steadied(), goal.budget or parse_budget(DEFAULT_BUDGET)
    floors = _floors(scopes, budget, replay.seconds)
    if fit.acts:
        logins: Any = scopes["source"].evidence["logins"]
        gains, floors["source"] = service_gains(replay, logins, budget)
        scopes, folds = _gained(scopes, gains), {fold: _gained(own, gains) for fold, own in folds.items()}
        replay = replay_of(belief, folds)
    shifts, floor = share_budget(replay, budget, floors)
    replay = replay.shifted(shifts)
    scopes, folds = _like(scopes, replay), {fold: _like(own, replay) for fold, own in folds.items()}
    replay = replay if name == belief else replay_of(name, folds)

    seen = thresholds.observations(replay, rules(scopes, models, name)[name], history, injected)
    model_at = partial(thresholds.stopping_model, *seen, replay.filter.onset)
    if goal.costs:
        steps = goal.costs.false_alarm / (goal.costs.intrusion_per_hour * STEP / HOUR)
        if not 0.01 <= steps <= 1e12:
            raise TocsinError(
                "a false alarm must cost from a tenth of a second of intrusion to 300,000 years"
            )
        cost = thresholds.cost_with_restart(partial(model_at, 1), steps)
    else:
        level = meet_budget(replay, budget, floor * (name == belief))
        if name != belief:
            level = min(level, thresholds.MAX_LOG_ODDS - replay.filter.prior)
        # The solver's odds have a limit. What lies beyond it goes to every scope's shift.
        if (beyond := level + replay.filter.prior - thresholds.MAX_LOG_ODDS + 5) > 0 and name == belief:
            replay, level = replay.shifted({k: shift + beyond for k, shift in shifts.items()}), level - beyond
            scopes, folds = _like(scopes, replay), {fold: _like(own, replay) for fold, own in folds.items()}
        cost = thresholds.cost_for(partial(model_at, len(goal.ladder)), level + replay.filter.prior)
    solved = model_at(len(goal.ladder), cost)
    log_odds, lower, upper = thresholds.solve_ladder(solved)
    levels = [max(1e-6, threshold - replay.filter.prior) for threshold in log_odds]

    labels_used = "no intrusions were labelled"
    if fit.intrusions():
        labels_used = "labelled intrusions were kept out of quiet time, and shaped the stopping model"
    if fit.intrusions() and name == "signatures":
        # The threshold stays, and no evidence falls, so nothing is caught later than it would have been.
        trial = replay_of(name, {fold: fit.labelled(own, fold) for fold, own in folds.items()})
        if trial.incidents(levels[:1]) <= replay.incidents(levels[:1]):
            scopes, replay = fit.labelled(scopes, None), trial
            labels_used += "; their rare signatures weigh more"

    rates = false_alarm_rates(replay, levels, goal.budget, len(fit.suspected))
    if goal.budget and rates[0].replayed > round(goal.budget * replay.seconds):
        raise TocsinError(
            f"the {goal.model} model cannot meet that budget on these logs; allow more false alarms"
        )
    budget = goal.budget or max(rates[0].per_week, 1e-3) / WEEK
    draws = None if goal.caught is None else replay
    del replay  # the baselines' replays need the room
    policy = Policy(
        per=goal.per,
        model=name,
        ladder=[
            Rung(action=action, log_odds=threshold, false_alarms=rate)
            for action, threshold, rate in zip(goal.ladder, log_odds, rates, strict=True)
        ],
        block_seconds=goal.block_seconds,
        onset=goal.onset,
        muted=goal.tuning.muted,
        always=goal.tuning.always,
        calibration=findings(fit, goal, labels_used),
        baselines={
            other: rule.fixed or round(meet_budget(replay_of(other, folds), budget), 4) + 1e-4
            for other, rule in rules(scopes, models, name).items()
            if other != name
        },
        stopping=Stopping(
            false_stop_cost=cost,
            lower_bound=lower,
            upper_bound=upper,
            levels=thresholds.LEVELS.tolist(),
            model=solved.to_dict(),
        ),
        models=models,
        scopes=dict(scopes),
    )
    if draws is None or goal.caught is None:
        return policy
    from tocsin.respond.adversary.equilibrium import with_equilibrium  # SciPy is slow to import

    return with_equilibrium(policy, draws, goal.caught, FORGIVING * fit.acts, goal.seed)


def _check(fit: CrossFit) -> None:
    if not any(len(events) for events in fit.quiet()):
        raise TocsinError("every alert lies inside an incident, so there is no quiet time to learn from")
    if fit.acts and "source" not in fit.scopes:
        raise TocsinError(
            "no alert names a source address, so there is nothing to decide per source. "
            "If a column holds it, add --column source=NAME"
        )
    if fit.seconds < DAY:
        log.warning(
            "the logs hold only %s of quiet time, less than one daily cycle; learn again when you have more",
            format_duration(fit.seconds),
        )


def _floors(scopes: Scopes, budget: float, seconds: float) -> dict[str, float]:
    return {
        name: max(KINDS[kind].floor(model, budget, seconds) for kind, model in watched.evidence.items())
        for name, watched in scopes.items()
    }


def _gained(scopes: Scopes, gains: dict[str, float]) -> Scopes:
    return {**scopes, "source": scopes["source"].model_copy(update={"gains": gains})}


def _like(scopes: Scopes, replay: Replay) -> dict[str, Watched]:
    """The models, with the replay's shifts and drifts."""
    shifts, drifts = replay.rule.shifts, replay.rule.extra_drifts
    return {
        name: watched.model_copy(update={"shift": shifts[name], "extra_drift": drifts.get(name, 0.0)})
        for name, watched in scopes.items()
    }


def _count_models(fit: CrossFit, injected: Site, method: str) -> Models:
    """Hammar and Stadler's count model, from labelled intrusions or else injected ones, and CUSUM's allowance."""
    quiet, events = count_histogram(fit.quiet(), fit.seconds), injected.events
    intrusions = fit.intrusions() or [
        select(events, covered([replace(window, host=None)], events, fit.encoder))
        for window in injected.windows
    ]
    during = count_histogram(intrusions, sum(max(observed(events), STEP) for events in intrusions))
    counts = CountModel(fit_counts(*quiet, method=method), fit_counts(*during, method=method))
    return Models(counts=jsonable(counts.to_dict()), cusum_allowance=cusum_allowance(*quiet))
