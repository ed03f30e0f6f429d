"""A whole network's defence: identified in the twin, learned in simulation, and proved in the twin again.

Names are imported on first use, since each twin imports this package as it starts.
"""

from tocsin.core.lazy import lazy_names

_HOMES = {
    "emulation": ("emulate",),
    "envs": ("FEATURES", "SimulatedEnv", "TwinEnv"),
    "experiment": ("TwinExperiment",),
    "learning": ("LoopResult", "Score", "loop"),
    "policy": ("NetworkPolicy", "load_policy"),
    "rollout": ("Rollout",),
    "rules": ("Periodic", "Threshold", "play"),
    "simulator": ("Simulator",),
    "site": ("ACTIONS", "LoopScenario", "Site", "load_site"),
    "watching": ("Decision", "NetworkWatch", "watch"),
}
__all__, __getattr__ = lazy_names(__name__, _HOMES)
