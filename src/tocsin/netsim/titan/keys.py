"""Every key of a Yawning Titan game mode: its place in the tree, its type, its default and its legacy names."""

from typing import Any, NamedTuple

from tocsin.netsim.mode import Chance, Count, Decoys, Name, Number, RewardFunction, Seed, Shift, Weight


class Key(NamedTuple):
    kind: Any
    default: object
    legacy: tuple[str, ...]


def _key(kind: Any, default: object, *legacy: str) -> Key:
    return Key(kind, default, legacy)


def _flag(*legacy: str) -> Key:
    return Key(bool, False, legacy)


def _red_action(name: str, chance: str = "") -> dict[str, Key]:
    keys = {
        "use": _flag(f"red_uses_{name}_action"),
        "likelihood": _key(Weight, None, f"{name}_action_likelihood"),
    }
    return keys | ({"chance": _key(Chance, None, chance)} if chance else {})


def _chances(standard: str, *deceptive: str) -> dict[str, Key]:
    return {"standard_node": _key(Chance, 0.5, standard), "deceptive_node": _key(Chance, 0.5, *deceptive)}


def _discovery(use: str, standard: str, *deceptive: str) -> dict[str, Any]:
    return {"use": _flag(use), "chance": _chances(standard, *deceptive)}


def _range(*legacy_min: str) -> dict[str, Key]:
    return {"restrict": _flag(), "min": _key(Count, None, *legacy_min), "max": _key(Count, None)}


def _spellings(template: str) -> list[str]:
    """Early versions said `target` for `node`, and wavered over the plural."""
    return [template.format(word) for word in ("nodes", "node", "targets", "target")]


_RED = {
    "agent_attack": {
        "ignores_defences": _flag("red_ignores_defences"),
        "always_succeeds": _flag("red_always_succeeds"),
        "skill": {"use": _flag("red_uses_skill"), "value": _key(Chance, None, "red_skill")},
        "attack_from": {
            "only_main_red_node": _flag("red_can_only_attack_from_red_agent_node"),
            "any_red_node": _flag("red_can_attack_from_any_red_node"),
        },
    },
    "action_set": {
        "spread": _red_action("spread", "chance_for_red_to_spread"),
        "random_infect": _red_action("random_infect", "chance_for_red_to_random_compromise"),
        "move": _red_action("move"),
        "basic_attack": _red_action("basic_attack"),
        "do_nothing": _red_action("do_nothing"),
        "zero_day": {
            "use": _flag("red_uses_zero_day_action"),
            "start_amount": _key(Count, 0, "zero_day_start_amount"),
            "days_required": _key(Count, 0, "days_required_for_zero_day"),
        },
    },
    "natural_spreading": {
        "capable": _flag("red_can_naturally_spread"),
        "chance": {
            "to_connected_node": _key(Chance, 0, "chance_to_spread_to_connected_node"),
            "to_unconnected_node": _key(Chance, 0, "chance_to_spread_to_unconnected_node"),
        },
    },
    "target_mechanism": {
        "random": _flag("red_chooses_target_at_random"),
        "prioritise_connected_nodes": _flag("red_prioritises_connected_nodes"),
        "prioritise_unconnected_nodes": _flag("red_prioritises_un_connected_nodes"),
        "prioritise_vulnerable_nodes": _flag("red_prioritises_vulnerable_nodes"),
        "prioritise_resilient_nodes": _flag("red_prioritises_resilient_nodes"),
        "target_specific_node": {
            "use": _flag(),
            "target": _key(Name, None, "red_target_node", "red_pursues_node"),
            "always_choose_shortest_distance": _flag("red_always_chooses_shortest_distance_to_target"),
        },
    },
}
_BLUE = {
    "action_set": {
        **{
            name: _flag(f"blue_uses_{name}")
            for name in (
                "reduce_vulnerability",
                "restore_node",
                "scan",
                "isolate_node",
                "reconnect_node",
                "do_nothing",
            )
        },
        "make_node_safe": {
            "use": _flag("blue_uses_make_node_safe"),
            "increases_vulnerability": _flag("making_node_safe_modifies_vulnerability"),
            "gives_random_vulnerability": _flag("making_node_safe_gives_random_vulnerability"),
            "vulnerability_change": _key(Shift, None, "vulnerability_change_during_node_patch"),
        },
        "deceptive_nodes": {
            "use": _flag("blue_uses_deceptive_nodes"),
            "max_number": _key(Decoys, 1, "max_number_deceptive_nodes"),
            "new_node_on_relocate": _flag("relocating_deceptive_nodes_generates_a_new_node"),
        },
    },
    "intrusion_discovery_chance": {
        "immediate": _chances(
            "chance_to_immediately_discover_intrusion",
            "chance_to_immediately_discover_intrusion_deceptive_node",
        ),
        "on_scan": _chances(
            "chance_to_discover_intrusion_on_scan", "chance_to_discover_intrusion_on_scan_deceptive_node"
        ),
    },
    "attack_discovery": {
        "failed_attacks": _discovery(
            "can_discover_failed_attacks",
            "chance_to_discover_failed_attack",
            "chance_to_discover_failed_attack_deceptive_node",
        ),
        "succeeded_attacks_known_compromise": _discovery(
            "can_discover_succeeded_attacks_if_compromise_is_discovered",
            "chance_to_discover_succeeded_attack_compromise_known",
            "chance_to_discover_succeeded_attack_deceptive_node",
        ),
        "succeeded_attacks_unknown_compromise": _discovery(
            "can_discover_succeeded_attacks_if_compromise_is_not_discovered",
            "chance_to_discover_succeeded_attack_compromise_not_known",
        ),
    },
}
_GAME_RULES = {
    "grace_period_length": _key(Count, 0, "grace_period_length"),
    "max_steps": _key(Count, 0, "max_steps"),
    "blue_loss_condition": {
        "all_nodes_lost": _flag("lose_when_all_nodes_lost"),
        "high_value_node_lost": _flag("lose_when_high_value_node_lost", "lose_when_high_value_target_lost"),
        "target_node_lost": _flag("lose_when_target_node_lost"),
        "n_percent_nodes_lost": {
            "use": _flag("lose_when_n_percent_of_nodes_lost"),
            "value": _key(Chance, None, "percentage_of_nodes_compromised_equals_loss"),
        },
    },
    "network_compatibility": {
        "node_count": _range("min_number_of_network_nodes"),
        "entry_node_count": _range(),
        "high_value_node_count": _range(),
    },
}
TREE: dict[str, Any] = {
    "red": _RED,
    "blue": _BLUE,
    "game_rules": _GAME_RULES,
    "observation_space": {
        name: _flag(name)
        for name in (
            *("compromised_status", "vulnerabilities", "node_connections", "average_vulnerability"),
            *("graph_connectivity", "attacking_nodes", "attacked_nodes", "special_nodes", "red_agent_skill"),
        )
    },
    "on_reset": {
        "randomise_vulnerabilities": _flag("randomise_vulnerabilities_on_reset"),
        "choose_new_high_value_nodes": _flag(*_spellings("choose_new_high_value_{}_on_reset")),
        "choose_new_entry_nodes": _flag("choose_new_entry_nodes_on_reset"),
    },
    "rewards": {
        "for_loss": _key(Number, 0, "rewards_for_loss"),
        "for_reaching_max_steps": _key(Number, 0, "rewards_for_reaching_max_steps"),
        "end_rewards_are_multiplied_by_end_state": _flag("end_rewards_are_multiplied_by_end_state"),
        "reduce_negative_rewards_for_closer_fails": _flag("reduce_negative_rewards_for_closer_fails"),
        "function": _key(RewardFunction, "standard_rewards", "reward_function"),
    },
    "miscellaneous": {
        "random_seed": _key(Seed, None, "random_seed"),
        "output_timestep_data_to_json": _flag("output_timestep_data_to_json"),
    },
}
# Only legacy files hold these, under GAME_RULES. Later versions moved them to the network.
PLACEMENT = {
    "lowest": _key(Chance, None, "node_vulnerability_lower_bound"),
    "highest": _key(Chance, None, "node_vulnerability_upper_bound"),
    "entries": _key(Count, None, "number_of_entry_nodes"),
    "random_entries": _flag("choose_entry_nodes_randomly"),
    "central": _flag("prefer_central_nodes_for_entry_nodes"),
    "edge": _flag("prefer_edge_nodes_for_entry_nodes"),
    "high_values": _key(Count, None, *_spellings("number_of_high_value_{}")),
    "anywhere": _flag(*_spellings("choose_high_value_{}_placement_at_random")),
    "furthest": _flag(*_spellings("choose_high_value_{}_furthest_away_from_entry")),
}
LEGACY_SECTIONS = {
    "RED": ("red",),
    "BLUE": ("blue",),
    "OBSERVATION_SPACE": ("observation_space",),
    "GAME_RULES": ("game_rules", "placement"),
    "RESET": ("on_reset",),
    "REWARDS": ("rewards",),
    "MISCELLANEOUS": ("miscellaneous",),
}


def _flatten(tree: dict[str, Any], prefix: str = "") -> dict[str, Key]:
    flat: dict[str, Key] = {}
    for name, branch in tree.items():
        flat |= {prefix + name: branch} if isinstance(branch, Key) else _flatten(branch, f"{prefix}{name}.")
    return flat


KEYS = _flatten(TREE | {"placement": PLACEMENT})
