"""What a study of a game comes to, for the terminal, the JSON and the report."""

import numpy as np

from tocsin.core.arrays import Floats
from tocsin.report.stopping.summary import Rows, seconds_text
from tocsin.stopping.game.equilibrium import FictitiousPlay
from tocsin.stopping.game.study import GameStudy


def verdict(study: GameStudy) -> str:
    exact, found = study.exact, study.found
    bounds = f"between {exact.lower_bound:.5g} and {exact.upper_bound:.5g}"
    reached = f"exploitability {found.exploitability:.2g} in {seconds_text(found.seconds)}"
    if not isinstance(found, FictitiousPlay):
        short = "" if study.converged else f", short of the tolerance {study.tolerance:.2g}"
        return f"The game is worth {bounds} to the defender. Solved to {reached}{short}."
    text = f"T-FP reached {reached}, over {len(found.lower_bounds):,} iterations. The game is worth {bounds}."
    if study.floor:
        text += (
            f" The paper's form (--clip 0), whose attacker starts at once, cannot go below {study.floor:.2g}."
        )
    return text


def value_rows(study: GameStudy) -> Rows:
    rows: list[list[object]] = [
        ["this defender against the best attacker", f"{study.found.lower_bound:.5g}"],
        ["the best defender against this attacker", f"{study.found.upper_bound:.5g}"],
    ]
    if study.simulated:
        rows.insert(1, ["the two against each other, simulated", str(study.simulated.value)])
    return ["match", "defender's return"], rows


def _from_belief(beliefs: Floats, chances: Floats) -> str:
    likely = np.flatnonzero(chances > 0.01)
    return f"{beliefs[likely[0]]:.2g}" if likely.size else "never"


def strategy_rows(study: GameStudy) -> Rows:
    """The strategies in brief. "From" is the lowest belief with a chance above 1%."""
    defender, attacker = study.found.defender, study.found.attacker
    headers = [
        "stops left",
        "stops from belief",
        "highest chance",
        "starts at belief 0",
        "leaves from belief",
    ]
    return headers, [
        [
            level + 1,
            _from_belief(defender.grid.weights[1], defender.stop[level]),
            f"{defender.stop[level].max():.1%}",
            f"{attacker.start[level, 0]:.1%}",
            _from_belief(attacker.grid.weights[1], attacker.leave[level]),
        ]
        for level in range(study.game.stops)
    ]


def facts(study: GameStudy) -> dict[str, object]:
    """The keys of `game --json`."""
    found, exact = study.found, study.exact
    keys = ("value", "exploitability", "seconds", "lower_bound", "upper_bound")
    result = {"method": study.method, **{key: getattr(found, key) for key in keys}}
    result["simulated"] = study.simulated and study.simulated.value
    if isinstance(found, FictitiousPlay):
        result["exploitabilities"] = found.upper_bounds - found.lower_bounds
        result["floor"], result["exact"] = study.floor, {key: getattr(exact, key) for key in keys}
    result["defender"] = {"beliefs": found.defender.grid.weights[1], "stop": found.defender.stop}
    attacker = found.attacker
    result["attacker"] = {
        "beliefs": attacker.grid.weights[1],
        "start": attacker.start,
        "leave": attacker.leave,
    }
    return result
