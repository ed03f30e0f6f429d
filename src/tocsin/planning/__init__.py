"""Planning under partial observation: a solver with bounds for small POMDPs, and an online planner for large ones.

Names are imported on first use.
"""

from tocsin.core.lazy import lazy_names

_HOMES = {
    "files": ("load_policy", "load_pomdp", "save_policy", "save_pomdp"),
    "model": ("Pomdp",),
    "particles": ("Particles",),
    "planner": ("Planner", "Simulator"),
    "policy": ("Policy",),
    "simulation": ("Step", "TableSimulator", "play", "simulate"),
    "solver": ("Solution", "solve"),
}
__all__, __getattr__ = lazy_names(__name__, _HOMES)
