"""Which analyst looks at what: proactive learning, its simulation, and (in `desk`) a desk for real analysts."""

from tocsin.triage.consensus.answers import Answers
from tocsin.triage.consensus.skills import Consensus, Skills, dawid_skene
from tocsin.triage.criteria import Criterion, View
from tocsin.triage.crowd import Aggregate, aggregate
from tocsin.triage.learner import Learner
from tocsin.triage.pool import Pool
from tocsin.triage.simulation import Curve, Simulation, simulate
from tocsin.triage.strategies import DPAL, STRATEGIES, Strategy
from tocsin.triage.team import Analyst, Team, load_team

__all__ = [
    "DPAL",
    "STRATEGIES",
    "Aggregate",
    "Analyst",
    "Answers",
    "Consensus",
    "Criterion",
    "Curve",
    "Learner",
    "Pool",
    "Simulation",
    "Skills",
    "Strategy",
    "Team",
    "View",
    "aggregate",
    "dawid_skene",
    "load_team",
    "simulate",
]
