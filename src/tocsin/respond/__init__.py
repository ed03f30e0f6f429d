"""When to respond: learn a policy from logs, backtest it, and run it live."""

from tocsin.respond.decider import Decision
from tocsin.respond.engine import Engine
from tocsin.respond.evaluation.backtest import backtest
from tocsin.respond.evaluation.results import Alarm, Backtest
from tocsin.respond.incidents.incident import Clue, Incident
from tocsin.respond.learning.goal import Costs
from tocsin.respond.learning.learn import learn
from tocsin.respond.policy.model import Policy, load_policy
from tocsin.respond.policy.tuning import Mute, Tuning
from tocsin.respond.ranking import Ranking, rank
from tocsin.respond.windows import Window, read_incidents

__all__ = [
    "Alarm",
    "Backtest",
    "Clue",
    "Costs",
    "Decision",
    "Engine",
    "Incident",
    "Mute",
    "Policy",
    "Ranking",
    "Tuning",
    "Window",
    "backtest",
    "learn",
    "load_policy",
    "rank",
    "read_incidents",
]
