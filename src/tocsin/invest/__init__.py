"""Where a security budget goes: investment games on attack graphs.

>>> edges = [Edge("internet", "web", 0.5), Edge("web", "database", 0.8, sensitivity=2)]
>>> scenario = load_scenario(Draft(edges), sources=["internet"], losses={"database": 100}, budget=1)
>>> [(each.control, round(each.amount, 6)) for each in study(scenario).investments()]
[('web -> database', 1.0)]
"""

from tocsin.invest.fit import Fit, fit_behaviour
from tocsin.invest.formats.networks import from_network, from_networkx
from tocsin.invest.formats.table import read_allocation, write_allocation
from tocsin.invest.game import Game, Outcome, Stake, solve
from tocsin.invest.graph import AttackGraph, Draft, Edge, Kind
from tocsin.invest.hardening import choose_decoys, harden, with_decoys, write_hardened
from tocsin.invest.load import load_scenario
from tocsin.invest.plants import der, scada
from tocsin.invest.scenario import Defender, Scenario
from tocsin.invest.studies import Investment, InvestmentStudy, score, study
from tocsin.invest.sweeps import Sweep, sweep

Study = InvestmentStudy  # its released name

__all__ = [
    "AttackGraph", "Defender", "Draft", "Edge", "Fit", "Game", "Investment", "InvestmentStudy", "Kind",
    "Outcome", "Scenario", "Stake", "Study", "Sweep", "choose_decoys", "der", "fit_behaviour", "from_network",
    "from_networkx", "harden", "load_scenario", "read_allocation", "scada", "score", "solve", "study", "sweep",
    "with_decoys", "write_allocation", "write_hardened",
]  # fmt: skip
