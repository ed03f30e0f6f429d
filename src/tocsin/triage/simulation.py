"""Compare strategies on labelled data: each spends the same budget on the same splits, with the same team."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl
from scipy.special import stdtrit

from tocsin.core.arrays import Bools, Floats, Ints
from tocsin.core.errors import TocsinError, unknown
from tocsin.core.parallel import parallel_map
from tocsin.core.seeds import generator, spawn_seeds
from tocsin.core.tables import File, find_column
from tocsin.triage.campaign import run_campaign
from tocsin.triage.classifier import Classifier, make_model
from tocsin.triage.consensus.answers import DECLINED, UNKNOWN
from tocsin.triage.crowd import Recorded, as_frame, numbered, read_answers
from tocsin.triage.features import (
    check_classes,
    classes_in,
    feature_columns,
    fit_encoder,
    names_in,
    require_filled,
)
from tocsin.triage.learner import Learner
from tocsin.triage.pool import Pool
from tocsin.triage.strategies import DEFAULTS, Strategy, strategy_named
from tocsin.triage.team import Analyst, Crowd, ReplayedCrowd, SimulatedCrowd, Team, load_team

MAX_QUESTIONS = 1_000_000
MAX_REPLICATES = 10_000
MAX_PAIRS = 100_000_000


@dataclass(frozen=True)
class Curve:
    """One strategy's mean `accuracy` at each `cost`, between the ends of a 95% interval; `runs` has each replicate's.

    The rest are means at the end: what each analyst was paid, how many questions were second opinions or were
    declined, and the simulated team's true accuracy. `weights` follows each criterion's share along the costs.
    """

    cost: Floats
    accuracy: Floats
    low: Floats
    high: Floats
    runs: Floats
    spent: dict[str, float]
    second_opinions: float
    declined: float
    team_accuracy: float | None
    weights: dict[str, Floats]

    def cost_to_reach(self, accuracy: float) -> float | None:
        """Where the mean curve first gets there, interpolated between costs. None if it never does."""
        reached = np.flatnonzero(self.accuracy >= accuracy - 1e-12)
        if not len(reached):
            return None
        around = slice(max(0, reached[0] - 1), reached[0] + 1)
        return float(np.interp(accuracy, self.accuracy[around], self.cost[around]))


@dataclass(frozen=True)
class Simulation:
    """`measure` is "test" for the classifier on held-out rows, or "labels" for the labels of featureless items."""

    strategies: dict[str, Curve]
    team: Team
    classes: list[str]
    replayed: bool
    measure: str
    replicates: int
    seconds: float


@dataclass(frozen=True)
class _Setting:
    features: pl.DataFrame
    truth: Ints
    classes: list[str]
    team: Team
    recorded: Ints | None
    strategies: Mapping[str, Strategy]
    grid: Floats
    classifier: Classifier
    test_share: float
    gold: int
    batch: int | None


@dataclass(frozen=True)
class _Run:
    accuracy: Floats
    weights: Floats
    spent: Floats
    second_opinions: int
    declined: int
    team_accuracy: float


def simulate(
    data: File | pl.DataFrame,
    label: str | int,
    team: File | Team | None,
    budget: float,
    *,
    replicates: int = 10,
    strategies: Sequence[str] | Mapping[str, Strategy] = DEFAULTS,
    classifier: Classifier = "logistic",
    answers: File | pl.DataFrame | None = None,
    id_column: str | int | None = None,
    ignore: Sequence[str | int] = (),
    test_share: float = 1 / 3,
    gold: int = 0,
    batch: int | None = None,
    points: int = 20,
    seed: int = 0,
) -> Simulation:
    """Chart accuracy against cost, with a simulated `team` or by replaying recorded `answers`.

    In a replay, `id_column` names the rows as the answers do, and `team` may give costs. `gold` rows start with
    their true label, free, for every strategy.
    """
    frame, file = as_frame(data)
    names = require_filled(names_in(frame, find_column(frame, label, file)), "a class", file)
    classes = check_classes(classes_in(names), file)
    features = feature_columns(frame, [label, id_column, *ignore], file)
    team_file = None if isinstance(team, Team) else team
    staff = load_team(team_file) if team_file is not None else team if isinstance(team, Team) else None
    recorded = None
    if answers is not None:
        if id_column is None:
            raise TocsinError("a replay needs the column that names the items; give it with --id", file)
        ids = frame[find_column(frame, id_column, file)]
        staff, recorded = _replay(read_answers(answers), ids, classes, staff)
    elif staff is None:
        raise TocsinError("give a team to simulate with --team, or answers to replay with --answers")
    else:
        try:
            SimulatedCrowd(staff, classes, np.zeros(0, np.int64), 0)
        except TocsinError as error:
            raise TocsinError(error.message, team_file, error.place) from None
    chosen = (
        strategies if isinstance(strategies, Mapping) else {name: strategy_named(name) for name in strategies}
    )
    _check(staff, chosen, budget, replicates, points, frame.height)
    make_model(classifier, len(classes), seed)
    grid, truth = np.linspace(0, budget, points + 1), numbered(names, classes)
    share = test_share if features.width else 0
    if features.width and not 1 <= round(test_share * frame.height) <= frame.height - 2:
        raise TocsinError(
            f"a test share of {test_share:.3g} of {frame.height} rows leaves too few on one side", file
        )
    setting = _Setting(
        features, truth, classes, staff, recorded, chosen, grid, classifier, share, gold, batch
    )
    started = time.perf_counter()
    runs = parallel_map(partial(_replicate, setting), spawn_seeds(seed, replicates), label="Simulating")
    curves = {name: _curve([run[name] for run in runs], setting, chosen[name]) for name in chosen}
    measure = "test" if features.width else "labels"
    return Simulation(
        curves, staff, classes, recorded is not None, measure, replicates, time.perf_counter() - started
    )


def _check(
    team: Team, strategies: Mapping[str, Strategy], budget: float, replicates: int, points: int, rows: int
) -> None:
    cheapest = team.costs.min()
    if not cheapest <= budget <= cheapest * MAX_QUESTIONS:
        raise TocsinError(
            f"found a budget of {budget:g}; expected from {cheapest:g} to {cheapest * MAX_QUESTIONS:g}"
        )
    if not 1 <= replicates <= MAX_REPLICATES or not 1 <= points <= 1000:
        raise TocsinError(f"expected from 1 to {MAX_REPLICATES:,} replicates, and from 1 to 1,000 points")
    if rows * len(team.names) > MAX_PAIRS:
        raise TocsinError(f"rows by analysts make more than the limit of {MAX_PAIRS:,} pairs")
    if strange := [name for each in strategies.values() for name in each.only if name not in team.names]:
        raise TocsinError(unknown("analyst", strange[0], team.names))


def _replay(recorded: Recorded, ids: pl.Series, classes: list[str], team: Team | None) -> tuple[Team, Ints]:
    """The team, and the table of who said what about each row."""
    answers = recorded.answers
    labels = numbered(pl.Series(recorded.classes), classes)
    if (labels == UNKNOWN).any():
        raise TocsinError("in the answers, " + unknown("class", recorded.classes[labels.argmin()], classes))
    if len(ids) * len(recorded.analysts) > MAX_PAIRS:
        raise TocsinError(f"rows by analysts make more than the limit of {MAX_PAIRS:,} pairs")
    row_of = {name: row for row, name in enumerate(ids.cast(pl.String))}
    rows = np.array([row_of.get(name, UNKNOWN) for name in recorded.items])[answers.item]
    if not (found := rows != UNKNOWN).any():
        raise TocsinError(
            f"the answers are about items such as {recorded.items[0]!r}, which {ids.name!r} lacks"
        )
    table = np.full((len(ids), len(recorded.analysts)), DECLINED - 1, np.int8)
    said = np.where(answers.label == DECLINED, DECLINED, labels[answers.label])
    table[rows[found], answers.analyst[found]] = said[found]
    costs = {analyst.name: analyst.cost for analyst in team.analysts} if team else {}
    if strange := costs.keys() - set(recorded.analysts):
        raise TocsinError("in the team, " + unknown("analyst", min(strange), recorded.analysts))
    analysts = [Analyst(name=name, cost=costs.get(name, 1)) for name in recorded.analysts]
    return Team.model_construct(analysts=analysts), table.astype(np.int64)


def _replicate(setting: _Setting, seed: int) -> dict[str, _Run]:
    order = generator(seed, "split").permutation(len(setting.truth))
    test, rows = np.split(order, [round(setting.test_share * len(order))])
    truth, team = setting.truth[rows], setting.team
    pool, measure = _prepare(setting, rows, test, seed)
    gold = np.where(np.arange(len(rows)) < setting.gold, truth, UNKNOWN)
    runs = {}
    for name, strategy in setting.strategies.items():
        crowd: Crowd = (
            SimulatedCrowd(team, setting.classes, truth, seed)
            if setting.recorded is None
            else ReplayedCrowd(setting.recorded[rows])
        )
        hired: Bools = np.isin(team.names, strategy.only or team.names)
        crowd.allowed &= hired
        learner = Learner(
            pool,
            len(setting.classes),
            team.costs,
            strategy,
            classifier=setting.classifier,
            gold=gold,
            seed=seed,
        )
        result = run_campaign(learner, crowd, setting.grid, measure, setting.batch)
        answers = result.answers
        runs[name] = _Run(
            result.accuracy,
            result.weights,
            np.bincount(answers.analyst, minlength=len(hired)) * team.costs,
            len(answers.item) - len(np.unique(answers.item)),
            int((answers.label == DECLINED).sum()),
            float(crowd.accuracy.mean()) if isinstance(crowd, SimulatedCrowd) else math.nan,
        )
    return runs


def _prepare(setting: _Setting, rows: Ints, test: Ints, seed: int) -> tuple[Pool, Callable[[Learner], float]]:
    """The pool, and the measure of a learner. Nothing about the test rows reaches the pool, not even its scaling."""
    if not len(test):
        pool = Pool(np.zeros((len(rows), 1)), seed)
        return pool, lambda learner: float((learner.chances().argmax(axis=1) == setting.truth[rows]).mean())
    encoder, features = fit_encoder(setting.features[rows])
    held_out = encoder.transform(setting.features[test]) if encoder else np.zeros((len(test), 1))
    truth = setting.truth[test]
    return Pool(features, seed), lambda learner: float(
        (learner.model.chances(held_out).argmax(0) == truth).mean()
    )


def half_width(runs: Floats) -> Floats:
    """Half of Student's 95% interval for the mean over the first axis. NaN for a single run."""
    if len(runs) < 2:
        return np.full(runs.shape[1:], math.nan)
    return np.asarray(stdtrit(len(runs) - 1, 0.975) * runs.std(axis=0, ddof=1) / math.sqrt(len(runs)))


def _curve(runs: list[_Run], setting: _Setting, strategy: Strategy) -> Curve:
    def mean(field: str) -> Floats:
        return np.asarray(np.mean([getattr(run, field) for run in runs], axis=0))

    each = np.array([run.accuracy for run in runs])
    accuracy, half = each.mean(axis=0), half_width(each)
    return Curve(
        cost=setting.grid,
        accuracy=accuracy,
        low=np.maximum(0, accuracy - half),
        high=np.minimum(1, accuracy + half),
        runs=each,
        spent=dict(zip(setting.team.names, mean("spent").tolist(), strict=True)),
        second_opinions=float(mean("second_opinions")),
        declined=float(mean("declined")),
        team_accuracy=float(mean("team_accuracy")) if setting.recorded is None else None,
        weights=dict(zip(strategy.criteria, mean("weights").T, strict=True)),
    )
