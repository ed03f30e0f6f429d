"""CAGE Challenge 2: a compiled model of it, its official score, and a defender that also plays in CybORG itself.

Names are imported on first use.
"""

from tocsin.core.lazy import lazy_names

_HOMES = {
    "batch": ("Batch",),
    "defender": ("Defender",),
    "envs": ("Cage2Env", "Cage2VectorEnv"),
    "scenario": ("ACTIONS", "ATTACKERS", "HOSTS"),
    "scoring": ("Score", "score"),
}
__all__, __getattr__ = lazy_names(__name__, _HOMES)
