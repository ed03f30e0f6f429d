"""`tocsin cage2`: the official score of a defender on CAGE Challenge 2, in our simulator."""

from typing import Annotated

import typer

from tocsin.cli.options import Json, Ray, Seed


def command(
    defender: Annotated[
        str,
        typer.Option(
            metavar="NAME",
            help="tocsin, planner, sleep, random, restore, decoys or mixed; or FILE.py:CLASS, which runs that file.",
        ),
    ] = "tocsin",
    episodes: Annotated[int, typer.Option(help="Episodes against each attacker.")] = 1000,
    seed: Seed = 0,
    ray: Ray = None,
    as_json: Json = False,
) -> None:
    """Score a defender on CAGE Challenge 2, over 30, 50 and 100 steps against each of its three attackers.

    Example: tocsin cage2 --defender tocsin --episodes 100
    """
    from tocsin.cage2.scenario import LENGTHS
    from tocsin.cage2.scoring import WINNER, score
    from tocsin.cli.output import emit, table
    from tocsin.core.system.plugins import load_callable

    found = score(load_callable(defender, "--defender") if ":" in defender else defender, episodes, seed)
    rows = [[attacker, *map(str, means.values())] for attacker, means in found.rewards.items()]
    lines = [
        f"{defender} scores {found.total} over {episodes:,} episodes against each attacker, in our simulator.",
        f"The challenge's winner scored {WINNER} in CybORG. ± is one standard error.",
        "",
        table(["attacker", *(f"{steps} steps" for steps in LENGTHS)], rows),
        "",
        f"A decision took {found.seconds_per_decision * 1e3:.2g} ms.",
    ]
    emit({"defender": defender, **vars(found), "seed": seed}, as_json, "\n".join(lines))
