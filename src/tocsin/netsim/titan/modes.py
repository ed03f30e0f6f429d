"""Turn the settings of a Yawning Titan mode into a Mode, and refuse those that contradict each other."""

import logging
from typing import Any

from tocsin.core.errors import TocsinError
from tocsin.netsim.titan.keys import TREE
from tocsin.netsim.titan.settings import Settings

_TARGETING = {
    "random": "random",
    "prioritise_connected_nodes": "connected",
    "prioritise_unconnected_nodes": "unconnected",
    "prioritise_vulnerable_nodes": "vulnerable",
    "prioritise_resilient_nodes": "resilient",
}
_BLUE_ACTIONS = {
    "reduce_vulnerability": "reduce",
    "restore_node": "restore",
    "make_node_safe.use": "make_safe",
    "isolate_node": "isolate",
    "reconnect_node": "reconnect",
    "scan": "scan",
    "deceptive_nodes.use": "decoy",
    "do_nothing": "do_nothing",
}
_REDRAWN = {
    "choose_new_entry_nodes": "entry",
    "choose_new_high_value_nodes": "high_value",
    "randomise_vulnerabilities": "vulnerabilities",
}
_SPECIFIC = "red.target_mechanism.target_specific_node."


def translate(at: Settings) -> dict[str, Any]:
    """The same mode in the short form."""
    steps, grace = "game_rules.max_steps", "game_rules.grace_period_length"
    if at[steps] < at[grace]:
        raise at.fault(steps, f"found {at[steps]}; expected at least {{}}, which is {at[grace]}", grace)
    observed = [name for name in TREE["observation_space"] if at[f"observation_space.{name}"]]
    if not observed:
        raise at.fault(
            "observation_space.compromised_status", "blue sees nothing; turn on this or another block"
        )
    return {
        "max_steps": at[steps],
        "grace_period": at[grace],
        "attacker": _attacker(at),
        "defender": _defender(at),
        "detection": _detection(at),
        "lose": _losses(at),
        "rewards": {
            "function": at["rewards.function"],
            "loss": at["rewards.for_loss"],
            "win": at["rewards.for_reaching_max_steps"],
            "scale_loss": at["rewards.reduce_negative_rewards_for_closer_fails"],
            "scale_win": at["rewards.end_rewards_are_multiplied_by_end_state"],
        },
        "observe": observed,
        "redraw": [ours for theirs, ours in _REDRAWN.items() if at[f"on_reset.{theirs}"]],
        "placement": _placement(at),
        "seed": at["miscellaneous.random_seed"],
    }


def _attacker(at: Settings) -> dict[str, Any]:
    attack, acts, creep = "red.agent_attack.", "red.action_set.", "red.natural_spreading."
    anywhere, location = attack + "attack_from.any_red_node", attack + "attack_from.only_main_red_node"
    at.exclusive(location, anywhere)
    if not (at[anywhere] or at[location]):
        raise at.fault(anywhere, "red attacks from nowhere; either this or {} must be true", location)
    used = [name for name in TREE["red"]["action_set"] if name != "zero_day" and at[f"{acts}{name}.use"]]
    uses_skill = attack + "skill.use"
    skill = at.needed(attack + "skill.value", uses_skill) if at[uses_skill] else at[attack + "skill.value"]
    red: dict[str, Any] = {
        "skill": 1 if skill is None else skill,
        "uses_skill": at[uses_skill],
        "ignores_defences": at[attack + "ignores_defences"],
        "always_succeeds": at[attack + "always_succeeds"],
        "attack_from": "any" if at[anywhere] else "location",
        "targets": _targeting(at),
        "target": at[_SPECIFIC + "target"],
        "actions": {name: at.needed(f"{acts}{name}.likelihood", f"{acts}{name}.use") for name in used},
    }
    for name, ours in (("spread", "spread_chance"), ("random_infect", "infect_chance")):
        if name in used:
            red[ours] = at.needed(f"{acts}{name}.chance", f"{acts}{name}.use")
    if at[acts + "zero_day.use"]:
        red["zero_days"] = {
            "start": at[acts + "zero_day.start_amount"],
            "days": at[acts + "zero_day.days_required"],
        }
    if at[creep + "capable"]:
        red["natural_spread"] = {
            name: at[f"{creep}chance.to_{name}_node"] for name in ("connected", "unconnected")
        }
    if not (
        any(red["actions"].values()) or "zero_days" in red or any(red.get("natural_spread", {}).values())
    ):
        raise at.fault(
            acts + "basic_attack.use", "red has nothing to do; give this or another action a likelihood"
        )
    return red


def _targeting(at: Settings) -> str:
    on = {f"red.target_mechanism.{key}": name for key, name in _TARGETING.items()}
    on = {path: name for path, name in on.items() if at[path]}
    # Legacy files have no flag for it, so a name alone turns this on.
    if at[_SPECIFIC + "use"] or (at[_SPECIFIC + "target"] is not None and not on):
        at.needed(_SPECIFIC + "target", _SPECIFIC + "use")
        on[_SPECIFIC + "use"] = "nearest" if at[_SPECIFIC + "always_choose_shortest_distance"] else "near"
    if not on:
        raise at.fault(
            "red.target_mechanism.random", "red cannot choose a target; turn on this or another way"
        )
    first, *rest = on
    if rest:
        logging.getLogger("tocsin").warning(
            "%s comes first, so %s is ignored", at.place(first), at.place(rest[0])
        )
    return on[first]


def _defender(at: Settings) -> dict[str, Any]:
    acts = "blue.action_set."
    actions = [ours for theirs, ours in _BLUE_ACTIONS.items() if at[acts + theirs]]
    if not actions:
        raise at.fault(acts + "do_nothing", "blue has no action; turn on this or another")
    if at[acts + "isolate_node"] != at[acts + "reconnect_node"]:
        raise at.fault(
            acts + "isolate_node", "this goes with {}; turn on both or neither", acts + "reconnect_node"
        )
    decoys = acts + "deceptive_nodes."
    if "decoy" in actions and not at[decoys + "max_number"]:
        raise at.fault(decoys + "max_number", "found 0; {} is on, and needs at least 1", decoys + "use")
    shifts, redraws = (f"{acts}make_node_safe.{how}_vulnerability" for how in ("increases", "gives_random"))
    at.exclusive(shifts, redraws)
    make_safe = "redraw" if at[redraws] else "keep"
    if at[shifts] and "make_safe" in actions:
        make_safe = at.needed(acts + "make_node_safe.vulnerability_change", shifts)
    return {
        "actions": actions,
        "make_safe": make_safe,
        "decoys": at[decoys + "max_number"],
        "fresh_decoys": at[decoys + "new_node_on_relocate"],
    }


def _detection(at: Settings) -> dict[str, Any]:
    failed, known, hidden = (f"blue.attack_discovery.{name}." for name in TREE["blue"]["attack_discovery"])
    attacks = {"failed_attack": failed, "known_attack": known, "hidden_attack": hidden}
    return {
        ours: at[theirs + "use"] * at[theirs + "chance.standard_node"] for ours, theirs in attacks.items()
    } | {
        "at_once": at["blue.intrusion_discovery_chance.immediate.standard_node"],
        "on_scan": at["blue.intrusion_discovery_chance.on_scan.standard_node"],
        "decoy_failed_attack": at[failed + "chance.deceptive_node"],
        "decoy_attack": at[known + "chance.deceptive_node"],
    }


def _losses(at: Settings) -> dict[str, Any]:
    lose = "game_rules.blue_loss_condition."
    share, by_share = 1 if at[lose + "all_nodes_lost"] else None, lose + "n_percent_nodes_lost."
    if at[by_share + "use"] and not (share := at.needed(by_share + "value", by_share + "use")):
        raise at.fault(
            by_share + "value", "found 0, which loses every game at once; expected a share up to 1"
        )
    if at[lose + "target_node_lost"]:
        at.needed(_SPECIFIC + "target", lose + "target_node_lost")
    return {
        "high_value": at[lose + "high_value_node_lost"],
        "target": at[lose + "target_node_lost"],
        "share": share,
    }


def _placement(at: Settings) -> dict[str, Any]:
    at.exclusive("placement.central", "placement.edge")
    at.exclusive("placement.anywhere", "placement.furthest")
    low, high = at["placement.lowest"], at["placement.highest"]
    if (low is None) != (high is None) or (low is not None and low > high):
        names = f"{at.place('placement.lowest')} and {at.place('placement.highest')}"
        raise TocsinError(f"found {low} and {high}; expected both bounds, the lower first", place=names)
    stated = {
        "vulnerability": None if low is None else (low, high),
        "entries": at["placement.entries"],
        "high_values": at["placement.high_values"],
        "entry_preference": "central"
        if at["placement.central"]
        else "edge"
        if at["placement.edge"]
        else None,
        "high_value_preference": "furthest" if at["placement.furthest"] else None,
    }
    return {name: value for name, value in stated.items() if value is not None}
