"""A game mode: the rules that both sides play by. These models are also the short form of a mode file."""

from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BeforeValidator, Field, model_validator

from tocsin.core.config import Config
from tocsin.core.errors import unknown

MAX_STEPS = 10_000_000
MAX_DECOYS = 1000


def _named(kind: str, literal: Any) -> BeforeValidator:
    """Refuse a name that is not among a Literal's, with the near miss."""

    def check(value: object) -> object:
        if value not in get_args(literal):
            raise ValueError(unknown(kind, value, get_args(literal)))
        return value

    return BeforeValidator(check)


def _not_a_flag(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError(f"found {str(value).lower()}; expected a number")
    return value


Number = Annotated[float, BeforeValidator(_not_a_flag)]
Chance = Annotated[float, Field(ge=0, le=1), BeforeValidator(_not_a_flag)]
Shift = Annotated[float, Field(ge=-1, le=1), BeforeValidator(_not_a_flag)]
Weight = Annotated[float, Field(ge=0, le=1e12), BeforeValidator(_not_a_flag)]
Count = Annotated[int, Field(ge=0, le=MAX_STEPS), BeforeValidator(_not_a_flag)]
Decoys = Annotated[int, Field(ge=0, le=MAX_DECOYS), BeforeValidator(_not_a_flag)]
Seed = Annotated[int, Field(ge=0)]
Name = Annotated[str, Field(coerce_numbers_to_str=True)]

RedAction = Literal["basic_attack", "move", "spread", "random_infect", "do_nothing"]
Targeting = Literal["random", "connected", "unconnected", "vulnerable", "resilient", "nearest", "near"]
BlueAction = Literal["reduce", "restore", "make_safe", "isolate", "reconnect", "scan", "decoy", "do_nothing"]
Redrawn = Literal["entry", "high_value", "vulnerabilities"]
Block = Literal[
    "node_connections",
    "compromised_status",
    "vulnerabilities",
    "average_vulnerability",
    "graph_connectivity",
    "attacking_nodes",
    "attacked_nodes",
    "special_nodes",
    "red_agent_skill",
]
RewardName = Literal[
    "standard_rewards",
    "experimental_rewards",
    "punish_bad_actions",
    "dcbo_cost_func",
    "one_per_timestep",
    "safe_nodes_give_rewards",
    "num_nodes_safe",
    "zero_reward",
]
RewardFunction = Annotated[RewardName, _named("reward function", RewardName)]
_EntryPreference = Literal["none", "central", "edge"]
_HighValuePreference = Literal["none", "furthest"]


class ZeroDays(Config):
    """Red starts with `start`, and earns one more every `days` + 1 turns."""

    start: Count = 1
    days: Count = 4


class NaturalSpread(Config):
    """The chance each turn that a safe node is attacked unbidden, next to a compromised node and elsewhere."""

    connected: Chance = 0
    unconnected: Chance = 0


class Attacker(Config):
    """`actions` gives each action's weight. Without `uses_skill` the skill is only shown, and rolls use 1."""

    skill: Chance = 0.5
    uses_skill: bool = True
    ignores_defences: bool = False
    always_succeeds: bool = False
    attack_from: Literal["any", "location"] = "any"
    targets: Annotated[Targeting, _named("targeting", Targeting)] = "random"
    target: Name | None = None
    actions: dict[Annotated[RedAction, _named("action", RedAction)], Weight] = Field(
        default={"basic_attack": 1}
    )
    spread_chance: Chance = 0.1
    infect_chance: Chance = 0.1
    zero_days: ZeroDays | None = None
    natural_spread: NaturalSpread = Field(default_factory=NaturalSpread)
    sine_wave: bool = False

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.targets in ("nearest", "near") and self.target is None:
            raise ValueError(f"'targets: {self.targets}' needs 'target', the name of a node")
        creeps = self.natural_spread.connected or self.natural_spread.unconnected
        if not (sum(self.actions.values()) or self.zero_days or creeps):
            raise ValueError("red has nothing to do; give one of 'actions' a weight, such as basic_attack: 1")
        return self


class Defender(Config):
    """`make_safe` keeps a node's vulnerability, redraws it, or adds a number to it."""

    actions: tuple[Annotated[BlueAction, _named("action", BlueAction)], ...] = (
        "reduce",
        "make_safe",
        "scan",
        "do_nothing",
    )
    make_safe: Literal["keep", "redraw"] | Shift = "keep"
    decoys: Decoys = 0
    fresh_decoys: bool = True

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.actions:
            raise ValueError(f"blue has no action; list some of {', '.join(get_args(BlueAction))}")
        if ("isolate" in self.actions) != ("reconnect" in self.actions):
            raise ValueError("'isolate' and 'reconnect' go together; list both in 'actions', or neither")
        if "decoy" in self.actions and not self.decoys:
            raise ValueError("the action 'decoy' needs 'decoys', the most that can be placed")
        return self


class Detection(Config):
    """The chances that blue sees a compromise, at once or on a scan, and that it sees each kind of attack."""

    at_once: Chance = 0.5
    on_scan: Chance = 1
    failed_attack: Chance = 1
    known_attack: Chance = 1
    hidden_attack: Chance = 1
    decoy_failed_attack: Chance = 1
    decoy_attack: Chance = 1


class Losses(Config):
    """Blue loses with a high-value node, with red's target, or with this share of the nodes."""

    high_value: bool = True
    target: bool = False
    share: Chance | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.share == 0:
            raise ValueError("a 'share' of 0 loses every game at once; leave it out, or give more")
        return self


class Rewards(Config):
    """`scale_loss` softens a late loss, and `scale_win` multiplies a win by the share of safe nodes."""

    function: RewardFunction = "standard_rewards"
    loss: Number = -100
    win: Number = 100
    scale_loss: bool = True
    scale_win: bool = True


class Placement(Config):
    """How a reset draws entry nodes, high-value nodes and vulnerabilities.

    Without a count, as many are drawn as the network marks, and at least one. `high_values: 0` means the cap.
    """

    entries: Count | None = None
    entry_preference: Annotated[_EntryPreference, _named("preference", _EntryPreference)] = "none"
    high_values: Count | None = None
    high_value_preference: Annotated[_HighValuePreference, _named("preference", _HighValuePreference)] = (
        "none"
    )
    vulnerability: tuple[Chance, Chance] = (0.2, 0.8)
    redraw_vulnerabilities: bool = True

    @model_validator(mode="after")
    def _check(self) -> Self:
        low, high = self.vulnerability
        if low > high:
            raise ValueError(f"found vulnerability bounds {low:g} and {high:g}; the lower comes first")
        return self


class Mode(Config):
    """The rules of a game. `placement` fills in what the network leaves unsaid.

    >>> Mode.model_validate({"attacker": {"skill": 0.8}}).defender.actions
    ('reduce', 'make_safe', 'scan', 'do_nothing')
    """

    name: Name = ""
    max_steps: Count = 100
    grace_period: Count = 0
    attacker: Attacker = Field(default_factory=Attacker)
    defender: Defender = Field(default_factory=Defender)
    detection: Detection = Field(default_factory=Detection)
    lose: Losses = Field(default_factory=Losses)
    rewards: Rewards = Field(default_factory=Rewards)
    observe: tuple[Annotated[Block, _named("observation", Block)], ...] = get_args(Block)
    redraw: tuple[Annotated[Redrawn, _named("draw", Redrawn)], ...] = ()
    placement: Placement = Field(default_factory=Placement)
    seed: Seed | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.grace_period > self.max_steps:
            raise ValueError(
                f"'max_steps' is {self.max_steps}; expected at least 'grace_period', {self.grace_period}"
            )
        if self.lose.target and self.attacker.target is None:
            raise ValueError("'lose.target' needs 'attacker.target', the name of a node")
        if not self.observe:
            raise ValueError("blue sees nothing; list a block in 'observe', such as compromised_status")
        return self

    def with_sine_wave(self) -> Self:
        """The same rules, with red attacking in waves."""
        return self.model_copy(update={"attacker": self.attacker.model_copy(update={"sine_wave": True})})

    def cautions(self) -> list[str]:
        """Settings that can be played, but are seldom meant."""
        scans, hidden = "scan" in self.defender.actions, self.detection.at_once < 1
        found = {
            "blue can scan, but sees every compromise at once, so a scan finds nothing": scans and not hidden,
            "blue misses some compromises and cannot scan for them": hidden and not scans,
            "no loss condition is on, so blue wins every game": not (
                self.lose.high_value or self.lose.target or self.lose.share
            ),
        }
        return [text for text, holds in found.items() if holds]
