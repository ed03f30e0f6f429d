"""Any problem of `tocsin intervene` as a world. It is here because `causal` knows nothing of the cyber scenario."""

from pathlib import Path

from tocsin.causal import ModelWorld, World, load_problem

CYBER_OBJECTIVES = {"cyber": "total", "cyber-greedy": "greedy", "cyber-horizon": "total"}


def load_world(
    source: str, *, sets: str | None = None, objective: str | None = None, blocks: int | None = None
) -> World:
    """From a problem file or a built-in problem's name. The other arguments replace the problem's own settings."""
    if source in CYBER_OBJECTIVES and not Path(source).is_file():
        from tocsin.netsim.scenario import CyberWorld, cyber_problem  # only these wait for the simulator

        problem = cyber_problem(objective or CYBER_OBJECTIVES[source])
        return CyberWorld(problem.changed(sets=sets, blocks=blocks))
    problem = load_problem(source, others=CYBER_OBJECTIVES)
    return ModelWorld(problem.changed(sets=sets, objective=objective, blocks=blocks))
