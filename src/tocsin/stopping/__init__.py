"""Optimal stopping and the stopping game: models, the belief filter, policies and solvers.

Names are imported on first use, so that `learn` does not wait for libraries that only the solvers need.
"""

from tocsin.core.lazy import lazy_names

_HOMES = {
    "batch": ("Batch", "simulate_rule"),
    "belief": ("advance", "beliefs", "update"),
    "envs": ("StoppingEnv", "StoppingVectorEnv"),
    "solvers.exact": ("solve_exact", "solve_thresholds"),
    "game.env": ("StoppingGameEnv",),
    "game.equilibrium": ("GameSolution", "solve_game"),
    "game.fictitious": ("fictitious_play", "threshold_floor"),
    "game.study": ("GameStudy", "study_game"),
    "game.model": ("GameRewards", "StoppingGame"),
    "game.play": ("play",),
    "game.responses": ("best_responses",),
    "game.strategies": ("Attacker", "Defender", "load_strategies", "save_strategies"),
    "files.histograms": ("identify_histograms",),
    "study": ("SolverStudy", "solve"),
    "model": ("Counter", "Ends", "Rewards", "StoppingModel"),
    "files.models": ("load_game", "load_model", "parse_model"),
    "solvers.neural": ("learn_ppo",),
    "policy": ("BeliefPolicy", "Solution"),
    "files.pomdp": ("export_pomdp",),
    "solvers.rollout": ("Rollout",),
    "simulation": ("simulate",),
    "solvers.spsa": ("learn_spsa",),
    "value": ("evaluate",),
}
__all__, __getattr__ = lazy_names(__name__, _HOMES)
