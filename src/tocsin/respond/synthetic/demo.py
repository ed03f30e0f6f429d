"""The main job from end to end, on a synthetic fortnight."""

from os import PathLike
from pathlib import Path

from tocsin.respond.evaluation.backtest import backtest
from tocsin.respond.evaluation.results import Backtest
from tocsin.respond.learning.learn import learn
from tocsin.respond.synthetic.site import write_fortnight

NOTICE = "These logs are synthetic. They show how Tocsin works, and prove nothing about your own alerts."


def demo(folder: str | PathLike[str], seed: int = 0) -> Backtest:
    """Write the logs and `policy.json` to a folder: learn on the first eight days, backtest on the last six."""
    logs = write_fortnight(folder, seed)
    policy = learn(logs.train, seed=seed)
    policy.save(Path(folder) / "policy.json")
    return backtest(policy, logs.test, logs.incidents, seed=seed)
