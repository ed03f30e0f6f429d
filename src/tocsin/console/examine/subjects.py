"""What can be examined step by step: a policy on logs, and simulated episodes. Each becomes one table of steps."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import polars as pl

from tocsin import planning
from tocsin.core.seeds import generator
from tocsin.identify.records import REASONS
from tocsin.report.planning import belief_text
from tocsin.respond import Engine
from tocsin.respond.decider import NOTIFY, Decider
from tocsin.respond.history import load_history
from tocsin.respond.policy.builtin import policy_named
from tocsin.respond.windows import INTRUSION, QUIET, covered, of_kind
from tocsin.stopping.belief import update
from tocsin.stopping.files.models import load_model
from tocsin.stopping.policy import to_log_odds
from tocsin.stopping.solvers.exact import solve_exact

# `evidence` is a log-likelihood ratio; the belief and threshold are log-odds. `intrusion` is the truth, if known.
STEP_SCHEMA = pl.Schema(
    {
        "when": pl.String,
        "source": pl.String,
        "observation": pl.String,
        "evidence": pl.Float64,
        "belief": pl.Float64,
        "threshold": pl.Float64,
        "action": pl.String,
        "intrusion": pl.Boolean,
    }
)
MAX_EPISODE = 5000

Subject = Callable[[float], pl.DataFrame]
"""Gives the steps when every threshold is moved by this much, in log-odds."""


def policy_on_logs(
    policy_file: Path, logs: Sequence[Path], incidents: Path | None, complete: bool = False
) -> Subject:
    """A step is an event that bears evidence. It runs the engine of `backtest` and `watch`.

    What the `incidents` do not cover is unknown, unless they are `complete`, as the twin's are.
    """
    engine = Engine(policy := policy_named(policy_file))
    encoder, scopes = engine.encoder, engine.rule.scopes
    site = load_history(logs, incidents, per=policy.per, tuning=policy.tuning, encoder=encoder).sites[0]
    rows = engine.detector.score(site.events)
    events, shifts = site.events.take(rows["event"]), engine.decider.shifts[rows["scope"]]
    truth, quiet = (covered(of_kind(site.windows, [kind]), events, encoder) for kind in (INTRUSION, QUIET))
    known = truth | quiet | (complete and bool(site.windows))
    fields = [scopes[scope].field for scope in rows["scope"].tolist()]
    told = zip(events["signature"].tolist(), rows["reason"].tolist(), strict=True)
    fixed = pl.DataFrame(
        {
            "when": pl.Series(
                (events["log_time"] * 1e3).astype(np.int64), dtype=pl.Datetime("ms")
            ).dt.strftime("%FT%TZ"),
            "source": [
                field and encoder.name(field, key)
                for field, key in zip(fields, rows["key"].tolist(), strict=True)
            ],
            "observation": [
                f"{encoder.signatures[signature]} ({REASONS[reason]})" for signature, reason in told
            ],
            "evidence": rows["value"],
            "intrusion": pl.Series(truth).set(pl.Series(~known), None),
        }
    )

    def steps(shift: float) -> pl.DataFrame:
        moved = [max(1e-6, level + shift) for level in engine.response.thresholds]
        decider = Decider(engine.rule, replace(engine.response, thresholds=moved), encoder)
        levels, limits, actions = [np.zeros(0)], [np.zeros(0)], list[str | None]()
        for some, alarms, reached, needed in decider.climb(site.events, rows):
            taken: list[str | None] = [None] * len(some)
            for row, rung, _ in alarms.tolist():
                acts = rung >= 0 and not scopes[some["scope"][row]].notice
                taken[row] = policy.ladder[rung].action if acts else NOTIFY
            levels, limits, actions = [*levels, reached], [*limits, needed], actions + taken
        prior = decider.filter.prior - shifts
        return fixed.with_columns(
            belief=np.concatenate(levels) + prior,
            threshold=np.concatenate(limits) + prior,
            action=pl.Series(actions, dtype=pl.String),
        ).cast(STEP_SCHEMA)

    return steps


def stopping_episode(source: str | Path, seed: int) -> Subject:
    """The exact policy on one episode. The random draws stay the same when the threshold moves."""
    model = load_model(source)
    policy, draws = solve_exact(model).policy, generator(seed, "examine").random((MAX_EPISODE, 2)).tolist()
    cumulative = [np.cumsum(chances) for chances in (model.quiet, model.intrusion)]

    def describe(seen: int) -> str:
        if not model.counters:
            return f"count {seen}"
        counts = np.unravel_index(seen, [counter.quiet.size for counter in model.counters])
        return ", ".join(f"{counter.name} {n}" for counter, n in zip(model.counters, counts, strict=True))

    def steps(shift: float) -> pl.DataFrame:
        rows: list[tuple[object, ...]] = []
        left, intrusion, belief, seen = model.stops, False, -math.inf, None
        for step, (fate, sight) in enumerate(draws):
            stop, threshold = bool(policy.stops(belief - shift, left)), policy.log_odds_thresholds[left - 1]
            observed = (
                ("the start", None) if seen is None else (describe(seen), float(model.log_ratios[seen]))
            )
            action = f"stop {model.stops - left + 1} of {model.stops}" if stop else None
            limit = None if threshold is None else threshold + shift
            rows.append((f"t = {step}", None, *observed, belief, limit, action, intrusion))
            if left == stop or (intrusion and fate < model.end_table[left - 1, int(stop)]):
                break
            intrusion = intrusion or fate < model.onset
            seen = int(
                np.searchsorted(cumulative[intrusion], sight * cumulative[intrusion][-1], side="right")
            )
            belief, left = update(model, belief, left, stop, seen), left - stop
        return pl.DataFrame(rows, STEP_SCHEMA, orient="row")

    return steps


def pomdp_episode(path: Path, seed: int) -> Subject:
    """A saved policy on one episode. It has no threshold, and the belief shown is that in the true state."""
    policy, rows = planning.load_policy(path), list[tuple[object, ...]]()
    model, seen = policy.model, "the start"
    for t, step in enumerate(islice(planning.play(policy, 1, generator(seed, "examine")), MAX_EPISODE)):
        belief, state = step.beliefs[0], step.states[0]
        story = f"{seen}; it believes {belief_text(model.states, belief)}; the state is {model.states[state]}"
        certainty = float(to_log_odds(min(1, belief[state])))
        rows.append((f"t = {t}", None, story, None, certainty, None, model.actions[step.actions[0]], None))
        seen = model.observations[step.observations[0]]
    # The commonest action is the routine one. Only the others are marked, and halt a run.
    table = pl.DataFrame(rows, STEP_SCHEMA, orient="row")
    routine = table["action"].mode().sort()[0]
    table = table.with_columns(
        observation=pl.col("observation") + "; it chooses " + pl.col("action"),
        action=pl.when(pl.col("action") != routine).then("action"),
    )
    return lambda _: table
