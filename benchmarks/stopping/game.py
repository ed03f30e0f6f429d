"""The stopping game: python benchmarks/stopping/game.py DATA [exact] [t-fp]. Times are CPU time on one core."""

import os
import sys
import time
from dataclasses import replace
from pathlib import Path

from tocsin import stopping
from tocsin.stopping.distributions import Named


def timed(function, *arguments, **options):
    started = time.process_time()
    return function(*arguments, **options), time.process_time() - started


def widened(game, values):
    """The same game, with the same shapes of distribution over more values."""
    quiet, intrusion = (
        Named(distribution="beta-binomial", trials=values - 1, alpha=alpha, beta=beta).table(values - 1)
        for alpha, beta in ((0.7, 3), (1, 0.7))
    )
    return replace(game, quiet=quiet, intrusion=intrusion)


def exact(game):
    for each in (game, widened(game, 1000), widened(game, 20_000)):
        found, seconds = timed(stopping.solve_game, each)
        played = stopping.play(each, found.defender, found.attacker, 1_000_000).value
        print(
            f"{each.quiet.size:,} values: {found.lower_bound:.4f} to {found.upper_bound:.4f}, exploitability "
            f"{found.exploitability:.4f}, {seconds:.1f} s; simulated {played}"
        )


def fictitious(game):
    print(f"floor of the paper's form: {stopping.threshold_floor(game, stopping.solve_game(game)):.3f}")
    for options in ({"clip": 0.0}, {"seed": 0}, {"seed": 1}, {"seed": 2}):
        found, seconds = timed(stopping.fictitious_play, game, **options)
        last = found.upper_bounds[-1] - found.lower_bounds[-1]
        print(
            f"{options}: lowest exploitability {found.exploitability:.2f}, last {last:.2f}, {seconds:.0f} s",
            flush=True,
        )


if __name__ == "__main__":
    os.environ["TOCSIN_CORES"] = "1"
    parts = {"exact": exact, "t-fp": fictitious}
    for part in sys.argv[2:] or parts:
        parts[part](stopping.load_game(Path(sys.argv[1]) / "stopping" / "game-seven-stops.json"))
