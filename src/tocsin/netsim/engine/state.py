"""The arrays that hold a game, and the codes that they use.

State lives in NumPy records, which the kernels reach by pointer and Python by field name. The N real nodes
come first and the decoys follow. Decoys are placed in order, so the nodes in play are always the first `size`.
"""

import hashlib
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

Record = Any
Array = Any

NOWHERE = -1
PASS = -1  # the blue action that does nothing in every mode
SCRIPTED = -1  # the red action that leaves the choice to the mode

BLUE_ACTIONS = ("do_nothing", "scan", "decoy", "reduce", "restore", "make_safe", "isolate", "reconnect")
NOTHING, SCAN, DECOY, REDUCE, RESTORE, MAKE_SAFE, ISOLATE, RECONNECT = range(8)
RED_ACTIONS = ("do_nothing", "basic_attack", "move", "spread", "random_infect", "zero_day", "natural_spread")
WAIT, BASIC_ATTACK, MOVE, SPREAD, INFECT, ZERO_DAY, NATURAL_SPREAD = range(7)
# These two follow the order of `Targeting` and `RewardName` in mode.py.
ANY, CONNECTED, UNCONNECTED, VULNERABLE, RESILIENT, NEAREST, NEAR = range(7)
STANDARD, EXPERIMENTAL, PUNISH, DCBO, PER_STEP, SAFE_COUNT, SAFE_SHARE, ZERO = range(8)

# The heuristic's settings, with its own value first and then the others that the planner tries.
HABITS = {
    "sure": (0.55, 0.3, 0.9, 0.15),  # the suspicion at which to clean a node without scanning first
    "worried": (
        0.3,
        0.1,
        0.6,
        0.03,
    ),  # the same, next to a node that loses the game, or where blue cannot scan
    "uneasy": (0.1, 0.03, 0.2, 0.4, 0.8),  # the hidden compromises to expect before a scan is worth a turn
    "slack": (0.05, 0.005, 0.12, 0.3, 1),  # the least fall in vulnerability that is worth hardening for
    "shielding": (0, -1, 1),  # isolate the nodes that lose the game: by rule of thumb, never, or always
    "ambushing": (0, -1, 1),  # likewise, clean an entry ahead of the attack
}


def _record(**fields: str) -> np.dtype[np.void]:
    """A record type, from the names of the fields of each kind. Wide fields go first, to need no padding."""
    kinds = {"weights": "5f8", "lists": "5i8", "words": "u8", "floats": "f8", "ints": "i8"}
    kinds |= {"rough": "f4", "small": "i4", "flags": "?"}
    return np.dtype([(name, kinds[kind]) for kind in fields for name in fields[kind].split()], align=True)


def _fingerprint() -> str:
    # Numba renews a cached kernel when its own file or its argument types change, but not when a file that it
    # calls does. A field named after all these files makes any change to them a change of type.
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    return f"build_{hashlib.sha256(sources).hexdigest()[:12]}"


# A mode and a network together. Chances are already rounded as the game rounds them. An `at_` field is where
# a block starts in the observation, and an `_index` is that of a blue action; either is -1 if the mode lacks it.
RULES = _record(
    weights="red_weights",
    lists="node_actions",
    floats="""skill shown_skill spread_skill infect_skill creep_near creep_far creep_gap see_at_once
        see_on_scan see_failed see_known see_hidden see_decoy_failed see_decoy_taken safe_change lowest highest
        losing_share loss_reward win_reward sure worried uneasy slack shielding ambushing""",
    ints="""real slots edges decoys max_steps grace targeting target zero_day_start zero_day_wait reward
        entries high_values high_value_cap actions scan_index nothing_index first_node_index per_node stride
        at_matrix at_edges at_present at_isolated at_seen at_vulnerability at_mean at_connectivity
        at_attacking at_attacked at_entry at_high_value at_target at_skill""",
    flags=f"""ignores_defences always_succeeds from_location zero_days sine_wave safe_shifts safe_redraws
        fresh_decoys lose_high_value lose_target scale_loss scale_win draw_entries weigh_entries
        draw_high_values furthest draw_vulnerabilities knows_entries knows_high_values knows_vulnerabilities
        {_fingerprint()}""",
)
GAME = _record(
    words="stream key random",
    floats="reward total vulnerability_drop clock sine_rate cosine_rate sine_phase cosine_phase",
    ints="""network episode t length size live_edges location zero_days zero_day_clock next_decoy attacks
        compromised seen isolated red_action action node compromised_before seen_before isolated_before
        noticed""",
    flags="over won breached distances_known",
)
# A node's neighbours are links[first:last]. `degree` counts those not isolated, and `exposure` those among
# them that are compromised. `queue` and `weight` are scratch lists that have a place for each node.
# `suspicion`, `danger` and `concern` are the memory of the built-in defenders.
NODE = _record(
    floats="vulnerability initial weight",
    rough="suspicion danger concern",
    small="first last degree exposure distance queue source edge",
    flags="compromised seen isolated entry high_value attacking attacked",
)
ATTACK = _record(small="kind source target", flags="succeeded detected")


class Game(NamedTuple):
    """One game's share of a batch. `ends` has, for each edge, its two places in `links` and then its first node."""

    rules: Record
    now: Record
    nodes: Array
    links: Array
    ends: Array
    attacks: Array
