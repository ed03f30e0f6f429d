"""The network simulator: Yawning Titan's game, its files, environments and defenders.

Names are imported on first use, so that reading a network waits for neither Numba nor Gymnasium.
"""

from tocsin.core.lazy import lazy_names

_NAMES = {
    "batch": "Batch Turn",
    "multi_agent": "DuelEnv RED_FEATURES",
    "engine.state": "BLUE_ACTIONS PASS",
    "envs": "NetworkEnv NetworkVectorEnv",
    "episode": "Attack Episode Frame load_episode record_episode",
    "evaluation": "Comparison Result compare simulate",
    "generators": "connected mesh p2p ring star",
    "learned": "PpoDefender load_defender train_defender",
    "mode": "Mode Placement",
    "files.modes": "load_mode",
    "network": "Host Network",
    "files.networks": "from_networkx load_network",
    "rollout": "Rollout",
}
__all__, __getattr__ = lazy_names(__name__, {module: names.split() for module, names in _NAMES.items()})
