"""A game's random numbers.

Each turn starts a stream of its own from the episode's key. So a game depends on no other, and two defenders
that meet the same episode meet the same luck for as long as their games stay alike.
"""

from tocsin.core.compiled import rule
from tocsin.core.rng import derive, draw
from tocsin.netsim.engine.state import Game, Record

RESETTING, ATTACKING, DEFENDING, CHOOSING = range(4)


@rule
def begin(now: Record, purpose: int) -> None:
    now.random = derive(now.key, 4 * now.t + purpose + 1)


@rule
def uniform(now: Record) -> float:
    now.random, chance = draw(now.random)
    return chance


@rule
def between(now: Record, low: float, high: float) -> float:
    return low + (high - low) * uniform(now)


@rule
def below(now: Record, count: int) -> int:
    return int(uniform(now) * count)


@rule
def pick(g: Game, count: int) -> int:
    """A place among the first `count` of the scratch list, by weight. All-zero weights count as equal."""
    total = 0.0
    for place in range(count):
        total += g.nodes[place].weight
    if total <= 0:
        return below(g.now, count)
    left, chosen = uniform(g.now) * total, 0
    for place in range(count):
        if g.nodes[place].weight > 0:
            chosen = place
            left -= g.nodes[place].weight
            if left < 0:
                break
    return chosen
