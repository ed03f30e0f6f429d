"""What passes between the launcher and a twin."""

from dataclasses import dataclass, field
from typing import Any

from tocsin.twin.plan import Plan
from tocsin.twin.scenario import Scenario

AUTH_LOG, ACCESS_LOG, GATEWAY_LOG = LOGS = ("auth.log", "access.log", "gateway.jsonl")
CLOSED_PORT, OPEN_PORT = "gateway: connection to a closed port", "gateway: new connection"
SENSOR_PERIOD = 60.0
# The intruders share one range and come back often, which says nothing of the policy that is under test.
GUARDS: dict[str, Any] = {"range_after": None, "repeat_factor": 1}


@dataclass(frozen=True)
class Fail2ban:
    """The sshd jail's settings, in scenario seconds. These are the defaults that fail2ban ships with."""

    maxretry: int = 5
    findtime: float = 600
    bantime: float = 600


@dataclass(frozen=True)
class Enforce:
    """Run `watch --enforce` with this policy."""

    policy: dict[str, Any]


@dataclass(frozen=True)
class Compare:
    """Run this policy twice, without enforcing: as it is, and adapting."""

    policy: dict[str, Any]


Defence = Fail2ban | Enforce | Compare | None


@dataclass(frozen=True)
class Job:
    """With no plan, the twin measures its links. Unless `paced`, its clock skips the time when nobody acts."""

    scenario: Scenario
    plan: Plan | None
    defence: Defence = None
    paced: bool = False


@dataclass(frozen=True)
class Measured:
    """A link as measured, in bits a second and as shares of `packets` datagrams."""

    bandwidth: float
    loss: float
    burst_loss: float | None
    packets: int


@dataclass
class Trace:
    """What happened in a twin. `blocks` are as the kernel reported them, and `alarms` by the watcher's name."""

    hosts: int
    seconds_to_start: float
    logs: dict[str, bytes] = field(default_factory=dict)
    blocks: list[tuple[str, float]] = field(default_factory=list)
    alarms: dict[str, list[tuple[str | None, float]]] = field(default_factory=dict)
    swaps: list[float] = field(default_factory=list)
    moved: list[str] = field(default_factory=list)
    lags: list[float] = field(default_factory=list)  # how late each step began, in scenario seconds
    links: dict[str, Measured] = field(default_factory=dict)
