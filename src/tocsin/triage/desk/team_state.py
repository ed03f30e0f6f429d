"""One team's learner, kept in step with the project file. A desk has one team; an experiment has many."""

import threading
from dataclasses import dataclass

import numpy as np

from tocsin.core.arrays import Bools, Floats
from tocsin.core.seeds import generator, small_seed
from tocsin.triage.consensus.answers import DECLINED, UNKNOWN, Answers
from tocsin.triage.desk.project import Project
from tocsin.triage.learner import Learner
from tocsin.triage.plan import Plan
from tocsin.triage.pool import Pool
from tocsin.triage.strategies import STRATEGIES

_CLOSED = 0.99  # the least posterior at which an item may get no further opinion


@dataclass(frozen=True)
class Snapshot:
    """What requests are served from, while the next one is being computed.

    It has seen the answers up to the id `seen`. `spare` holds the items that nobody had been asked about, in a
    random order, for when the plan runs out.
    """

    plan: Plan
    worth: Floats
    spare: list[int]
    settled: dict[int, int]
    seen: int


class TeamState:
    """Hold `lock` to use `learner`. `snapshot` is replaced whole, so it needs no lock."""

    snapshot: Snapshot

    def __init__(self, project: Project, team: int, pool: Pool, askable: Bools) -> None:
        self.project, self.team, self.pool, self.askable = project, team, pool, askable
        self.strategy = STRATEGIES[project.settings.strategy_of(team)]
        self.lock = threading.RLock()
        self.gold = np.full(pool.size, UNKNOWN)
        self.learner = self.new_learner(np.ones(1))
        self._rows = np.zeros((0, 3), np.int64)
        self._seen = self._gold_seen = 0
        self._seats: int | None = None
        self._shuffled = generator(project.settings.seed, "spare", team).permutation(pool.size)
        self.refresh()

    def new_learner(self, costs: Floats) -> Learner:
        settings = self.project.settings
        classes, seed = len(settings.classes), small_seed(settings.seed, "team", self.team)
        return Learner(
            self.pool,
            classes,
            costs,
            self.strategy,
            classifier=settings.classifier,
            gold=self.gold,
            seed=seed,
        )

    def refresh(self, *, force: bool = False) -> None:
        """Learn from what is new in the file, and plan again if anything is, or with `force`."""
        with self.lock:
            news = self._read()
            people = self.project.people("team = ?", self.team)  # second, so that each answer has its author
            if joined := len(people) != self._seats:
                self.learner.set_costs([person.cost for person in people] or [1.0])
                self._seats = len(people)
            if news or joined:
                self.learner.update(Answers(*self._rows.T))
            elif not force:
                return
            settings = self.project.settings
            if design := settings.experiment:
                left = 1 - len(self._rows) / (design.rounds * design.sittings * design.team_size)
            elif budget := self.project.budget:
                left = 1 - sum(person.spent for person in people) / budget
            else:
                left = 1 - len(self.learner.beliefs.labelled) / self.pool.size
            plan = self.learner.plan(self._allowed(), max(0.0, left))
            fresh = self.askable.copy()
            fresh[self.learner.beliefs.items] = False
            spare = self._shuffled[fresh[self._shuffled]][:20_000].tolist()
            settled = self.learner.beliefs.settled() if self.strategy.teach else {}
            self.snapshot = Snapshot(plan, plan.worth(), spare, settled, self._seen)

    def _read(self) -> bool:
        design = self.project.settings.experiment
        gold = self.project.rows("SELECT id, item, label FROM gold WHERE id > ? ORDER BY id", self._gold_seen)
        for self._gold_seen, item, label in gold:
            self.gold[item] = label
        rows = self.project.rows(
            "SELECT answers.id, item, seat, label FROM answers CROSS JOIN people ON people.id = person "
            "WHERE answers.id > ? AND team = ? AND round > ? ORDER BY answers.id",
            *(self._seen, self.team, design.practice if design else 0),
        )
        if rows:
            self._seen = rows[-1][0]
            joined = np.concatenate([self._rows, np.array(rows)[:, 1:]])[::-1]
            last = np.unique(joined[:, 0] << 20 | joined[:, 1], return_index=True)[1]  # a correction wins
            self._rows = joined[np.sort(last)][::-1]
        return bool(gold or rows)

    def _allowed(self) -> Bools:
        answers, beliefs, settings = self.learner.answers, self.learner.beliefs, self.project.settings
        opinions = np.bincount(answers.item[answers.label != DECLINED], minlength=self.pool.size)
        wanted = self.askable & (self.gold == UNKNOWN) & (opinions < settings.opinions)
        # The posterior alone is too quick to be sure, since people err together.
        decided = beliefs.decided(settings.opinions - opinions[beliefs.items]) | (
            beliefs.confidence >= _CLOSED
        )
        sure = beliefs.items[decided & (beliefs.posterior.max(axis=0) >= _CLOSED)]
        tests = self.gold != UNKNOWN
        tests[sure] |= wanted[sure] & bool(self.strategy.teach)
        wanted[sure[opinions[sure] > 0]] = False
        allowed = np.repeat(wanted[:, None], len(self.learner.costs), axis=1)
        allowed[answers.item, answers.analyst] = False
        allowed[tests] = allowed.any(axis=0)  # only an analyst with work left is worth a test or a lesson
        return allowed
