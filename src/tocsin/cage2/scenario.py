"""The rules of CAGE Challenge 2, as tables. They follow CybORG 2.1, quirks included.

A set of hosts or of services is a bit mask. A service is named after the port that an exploit aims at.
"""

import numpy as np

HOSTS = (
    *("Defender", "Enterprise0", "Enterprise1", "Enterprise2"),
    *("Op_Host0", "Op_Host1", "Op_Host2", "Op_Server0"),
    *("User0", "User1", "User2", "User3", "User4"),
)
N_HOSTS = len(HOSTS)
ENTERPRISE0, ENTERPRISE1, ENTERPRISE2, OP_SERVER, USER0 = 1, 2, 3, 7, 8
SUBNETS = ("User", "Enterprise", "Operational")
USER_NET, ENTERPRISE_NET, OPERATIONAL_NET = range(3)
MEMBERS = np.array([0b11111 << USER0, 0b1111, 0b1111 << 4])
SUBNET_OF = np.array([ENTERPRISE_NET] * 4 + [OPERATIONAL_NET] * 4 + [USER_NET] * 5)
ENTERPRISE_SERVERS = 0b1110  # a session on one of them opens the way to the operational subnet

# In tenths, so that sums are exact: what root on each host costs a step, a stopped service, and a restore.
ROOT_COST = np.array([1, 10, 10, 10, 1, 1, 1, 10, 0, 1, 1, 1, 1])
IMPACT_COST, RESTORE_COST = 100, 10
# The host whose address root on each host gives away, or the host itself.
LEADS_TO = np.array([0, 1, 2, OP_SERVER, 4, 5, 6, 7, 8, ENTERPRISE1, ENTERPRISE1, ENTERPRISE0, ENTERPRISE0])

# The operational service. A restore starts it again and loses its process id, so that no Impact stops it twice.
RUNNING, STOPPED, RESTORED = range(3)
# Red's access. Remove ends only an unprivileged session whose process the monitor has seen.
NONE, REMOVABLE, LASTING, ROOT = range(4)

PORTS = (21, 25, 3390, 443, 80, 139, 3389, 22)  # in the order in which red prefers their exploits
SSH = PORTS.index(22)
FIRST_CHOICE = 0.75  # otherwise any other exploit that fits the last scan
DETECTION = 0.95  # of a reverse shell. Password guessing is always seen

# For each image: whether it is Windows, the access that each port's exploit gives, and its other open ports.
_GATEWAY = False, {22: LASTING}, 0
_INTERNAL = True, {22: LASTING, 80: REMOVABLE, 443: REMOVABLE, 139: NONE, 3389: ROOT}, 2
_DESKTOP = True, {21: ROOT, 22: LASTING}, 0
_IMAGES = (
    (False, {22: NONE}, 2),
    *(_GATEWAY, _INTERNAL, _INTERNAL),
    *[_GATEWAY] * 4,
    *(_DESKTOP, _DESKTOP),
    (True, {139: ROOT, 3389: REMOVABLE}, 2),
    (False, {25: ROOT, 80: REMOVABLE, 443: REMOVABLE, 3389: NONE}, 0),
    (False, {22: LASTING, 25: ROOT, 80: REMOVABLE, 443: REMOVABLE, 3390: ROOT}, 0),
)
SERVICES = np.array([sum(1 << PORTS.index(port) for port in ports) for _, ports, _ in _IMAGES])
GAINS = np.array([[ports.get(port, NONE) for port in PORTS] for _, ports, _ in _IMAGES])
OTHER_PORTS = np.array([others for _, _, others in _IMAGES])

# For each decoy: the port that it opens, the port that has to be free, and Windows (True), Linux or either.
_DECOYS = {
    "Apache": (80, 80, None),
    "Femitter": (21, 21, True),
    "HarakaSMPT": (25, 25, False),
    "Smss": (139, 139, True),
    "SSHD": (22, 22, None),
    "Svchost": (3389, 3389, True),
    "Tomcat": (443, 443, None),
    "Vsftpd": (80, 21, False),
}
DECOY_OPENS = np.array([1 << PORTS.index(port) for port, _, _ in _DECOYS.values()])
DECOY_NEEDS = np.array([1 << PORTS.index(port) for _, port, _ in _DECOYS.values()])
DECOY_FITS = np.array([[on in (None, windows) for windows, _, _ in _IMAGES] for _, _, on in _DECOYS.values()])

# Blue's actions: sleep, monitor, and then each verb on each host.
VERBS = ("Analyse", "Remove", *(f"Decoy{name}" for name in _DECOYS), "Restore")
ANALYSE, REMOVE, FIRST_DECOY, RESTORE = 0, 1, 2, len(VERBS) - 1
SLEEP, FIRST_ON_HOST = 0, 2
ACTIONS = ("Sleep", "Monitor", *(f"{verb} {host}" for verb in VERBS for host in HOSTS))

# A host's four bits of the observation, lowest first: two for this step's activity, two for its compromise.
QUIET, SCANNED, EXPLOITED = 0b00, 0b01, 0b11
UNKNOWN, USER, PRIVILEGED = 0b0100, 0b1000, 0b1100
COMPROMISE_BITS = sum(PRIVILEGED << 4 * host for host in range(N_HOSTS))
OBSERVATION_SIZE = 4 * N_HOSTS

ATTACKERS = ("b-line", "meander", "sleep")
B_LINE, MEANDER, SLEEPER = range(3)
RED_ACTIONS = (
    *("Sleep", "DiscoverRemoteSystems", "DiscoverNetworkServices"),
    *("ExploitRemoteService", "PrivilegeEscalate", "Impact"),
)
WAIT, SWEEP, SCAN, EXPLOIT, ESCALATE, IMPACT = range(6)

# B-line's script. A stage is an action, its target, and the stage to fall back to if it fails.
ENTRY, PIVOT = -1, -2  # the user host that it drew, and the enterprise server that this leads to
SCRIPT = np.array(
    [
        (SWEEP, USER_NET, 0),
        *((SCAN, ENTRY, 1), (EXPLOIT, ENTRY, 2), (ESCALATE, ENTRY, 2)),
        *((SCAN, PIVOT, 2), (EXPLOIT, PIVOT, 2), (ESCALATE, PIVOT, 5)),
        (SWEEP, ENTERPRISE_NET, 5),
        *((SCAN, ENTERPRISE2, 5), (EXPLOIT, ENTERPRISE2, 5), (ESCALATE, ENTERPRISE2, 9)),
        *((SCAN, OP_SERVER, 9), (EXPLOIT, OP_SERVER, 9), (ESCALATE, OP_SERVER, 12)),
        (IMPACT, OP_SERVER, 13),
    ]
)
LENGTHS = (30, 50, 100)  # the official score is the sum of the mean rewards over these, against each attacker

# `ports` is what red's last scan of each host found, and `malware` the hosts with a file that Analyse would find.
# `known` to `swept` are what Meander believes. `red_action` to `red_success` describe its last step.
STATE = np.dtype(
    [
        ("observation", "i8"),
        *((name, "i2") for name in ("malware", "known", "scanned", "exploited", "escalated")),
        *((name, "i2", N_HOSTS) for name in ("decoys", "ports")),
        ("access", "i1", N_HOSTS),
        *((name, "i1") for name in ("subnets", "swept", "attacker", "stage", "entry", "service")),
        *((name, "i1") for name in ("red_action", "red_target", "red_success")),
        ("padding", "i4"),  # states are compared as words, and NumPy leaves unnamed padding unset in copies
    ],
    align=True,
)
