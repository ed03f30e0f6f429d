"""Parts of the engine that a game may do without, so that a first run need not wait for them to compile.

The parts left out are spelled in a field name of the rules, which makes them part of every kernel's signature.
"""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numba.extending import overload

from tocsin.core.compiled import RULE_OPTIONS, F
from tocsin.netsim.engine import state as s
from tocsin.netsim.engine.state import Array

_MARK = "_without_"


def _absent(g: Any, first: Any = None, second: Any = None) -> int:
    return 0


def part(name: str) -> Callable[[F], F]:
    """Like `rule`, for a function of a game and up to two more arguments. Left out, it returns 0."""

    def register(function: F) -> F:
        def choose(g: Any, *others: Any) -> Callable[..., object]:
            return _absent if any(name in field.split(_MARK)[1:] for field in g[0].fields) else function

        overload(function, jit_options=RULE_OPTIONS, strict=False)(choose)
        return function

    return register


def unused_parts(rules: Array) -> list[str]:
    """The parts that no game under these rules can reach."""
    by_action = np.diff(rules["red_weights"], prepend=0)
    used = {
        "decoys": rules["decoys"],
        "isolation": np.isin(rules["node_actions"], (s.ISOLATE, s.RECONNECT)),
        "creep": rules["creep_gap"],
        "spread": by_action[:, s.SPREAD],
        "infection": by_action[:, s.INFECT],
        "wave": rules["sine_wave"],
        "weights": rules["targeting"] != s.ANY,
        "distances": rules["targeting"] >= s.NEAREST,
        "entries": rules["draw_entries"] | ~rules["knows_entries"],
        "furthest": rules["furthest"],
    }
    return [name for name, where in used.items() if not where.any()]


def without(rules: Array, parts: Iterable[str]) -> Array:
    """The same rules, for an engine that lacks these parts."""
    names, formats, offsets = zip(
        *((name, *field) for name, field in rules.dtype.fields.items()), strict=True
    )
    renamed = [*names[:-1], _MARK.join([names[-1], *sorted(parts)])]
    return rules.view(np.dtype({"names": renamed, "formats": formats, "offsets": offsets}, align=True))
