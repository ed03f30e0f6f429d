"""Export a model in Cassandra's `.pomdp` format, which pomdp-solve, SARSOP and POMDPs.jl read."""

from collections.abc import Iterator
from os import PathLike

import numpy as np

from tocsin.core.errors import TocsinError
from tocsin.core.files import write_text
from tocsin.planning.cassandra import number_text
from tocsin.stopping.model import INTRUSION, QUIET, StoppingModel

MAX_OBSERVATIONS = 200_000
_ACTIONS = ("continue", "stop")


def _steps(model: StoppingModel, left: int, action: int) -> Iterator[str]:
    name, after, ends = _ACTIONS[action], left - action, float(model.end_table[left - 1, action])
    moves = {
        "quiet": {f"quiet-{after}": 1 - model.onset, f"intrusion-{after}": model.onset},
        "intrusion": {f"intrusion-{after}": 1 - ends, "ended": ends},
    }
    for state, label in ((QUIET, "quiet"), (INTRUSION, "intrusion")):
        for target, chance in (moves[label] if after else {"ended": 1.0}).items():
            if chance:
                yield f"T: {name} : {label}-{left} : {target} {number_text(chance)}"
        yield f"R: {name} : {label}-{left} : * : * {number_text(model.reward_table[left - 1, action, state])}"


def pomdp_text(model: StoppingModel) -> str:
    """The states are `quiet-L` and `intrusion-L` for L stops left, and `ended`, which has its own observation."""
    seen = np.flatnonzero(model.quiet + model.intrusion)
    if seen.size > MAX_OBSERVATIONS:
        raise TocsinError(f"found {seen.size:,} observations; a .pomdp file may have {MAX_OBSERVATIONS:,}")
    levels = range(model.stops, 0, -1)
    states = [f"{state}-{left}" for left in levels for state in ("quiet", "intrusion")]
    counts = np.stack(np.unravel_index(seen, model.counter_sizes), axis=1).tolist()
    lines = [
        "# Optimal stopping, exported by Tocsin.",
        f"discount: {number_text(model.discount)}",
        "values: reward",
        f"states: {' '.join(states)} ended",
        f"actions: {' '.join(_ACTIONS)}",
        f"observations: {' '.join('o' + '-'.join(map(str, row)) for row in counts)} end",
        "start: 1.0" + " 0.0" * len(states),
        "",
        *(line for left in levels for action in (0, 1) for line in _steps(model, left, action)),
        "T: * : ended : ended 1.0",
        "",
    ]
    for label, chances in (("quiet", model.quiet), ("intrusion", model.intrusion)):
        row = " ".join(map(number_text, chances[seen])) + " 0.0"
        lines += [line for left in levels for line in (f"O: * : {label}-{left}", row)]
    return "\n".join([*lines, "O: * : ended : end 1.0", ""])


def export_pomdp(model: StoppingModel, path: str | PathLike[str]) -> None:
    """Write `pomdp_text` to a file."""
    write_text(path, pomdp_text(model))
