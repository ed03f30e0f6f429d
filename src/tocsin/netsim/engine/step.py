"""One step of one game, and the kernel that runs any stretch of a batch."""

from typing import NamedTuple

from tocsin.core.compiled import F, inlined, kernel, rule
from tocsin.netsim.engine import blue, heuristic
from tocsin.netsim.engine.chance import ATTACKING, CHOOSING, DEFENDING, begin, below
from tocsin.netsim.engine.observe import observe
from tocsin.netsim.engine.parts import part
from tocsin.netsim.engine.red import red_turn
from tocsin.netsim.engine.reset import reset
from tocsin.netsim.engine.rewards import step_reward
from tocsin.netsim.engine.state import NOTHING, NOWHERE, PASS, WAIT, Array, Game

# What `advance` does with each game. Only the two restarting jobs touch a game that is over.
STEP, STEP_OR_RESTART, RESTART, ACT, CHOOSE, LOOK = range(6)
POLICIES = ("given", "idle", "random", "heuristic")
GIVEN, IDLE, RANDOM, HEURISTIC = range(4)


class Tables(NamedTuple):
    """A batch's arrays. The first four have a row a network, and are only read; the others a row a game."""

    rules: Array
    ends: Array
    start_nodes: Array
    start_links: Array
    games: Array
    nodes: Array
    links: Array
    attacks: Array
    actions: Array  # (2, games): blue's, then red's


def entry_point(function: F) -> F:
    """A kernel with no counting of array references, which the rules do without."""
    return kernel(function, _nrt=False, no_cfunc_wrapper=True)


@rule
def step(g: Game, action: int, red_order: int) -> None:
    rules, now = g.rules, g.now
    for i in range(now.size if now.attacks else 0):
        g.nodes[i].attacking = g.nodes[i].attacked = False
    now.attacks, now.red_action = 0, WAIT
    now.length += 1
    if now.t >= rules.grace:
        begin(now, ATTACKING)
        red_turn(g, red_order)
    if now.breached or now.compromised / now.size >= rules.losing_share:
        now.over, now.action, now.node = True, NOTHING, NOWHERE
        now.reward = rules.loss_reward * (1 - now.t / rules.max_steps if rules.scale_loss else 1.0)
    else:
        begin(now, DEFENDING)
        blue.perform(g, action)
        now.reward = step_reward(rules, now)
        now.t += 1
        if now.t == rules.max_steps:
            now.over = now.won = True
            now.reward = rules.win_reward * (
                (now.size - now.compromised) / now.size if rules.scale_win else 1.0
            )
    now.total += now.reward


@part("act")
def _act(g: Game, action: int) -> None:
    blue.perform(g, action)


@rule
def _choose(g: Game, policy: int) -> int:
    if policy == HEURISTIC:
        return heuristic.choose(g)
    if policy == IDLE:
        return PASS
    begin(g.now, CHOOSING)
    return below(g.now, g.rules.actions)


@inlined  # Numba cannot return a tuple of records
def game_at(b: int, t: Tables) -> Game:
    network = t.games[b].network
    own = b if t.rules[network].decoys else network  # without decoys, games share their network's links
    return Game(t.rules[network], t.games[b], t.nodes[b], t.links[own], t.ends[network], t.attacks[b])


@entry_point
def advance(
    arrays: tuple[Array, ...],
    observations: Array,
    masks: Array,
    job: int,
    policy: int,
    steps: int,
    start: int,
    stop: int,
) -> None:
    """Do `job` for games `start` to `stop`. `observations` and `masks` are written, unless they are empty.

    `arrays` are the Tables as a plain tuple, which Numba takes in a microsecond less.
    """
    tables = Tables(*arrays)
    actions = tables.actions
    for b in range(start, stop):
        g = game_at(b, tables)
        if g.now.over and (job == RESTART or job == STEP_OR_RESTART):
            reset(g, tables.start_nodes[g.now.network], tables.start_links[g.now.network])
        elif job == RESTART:
            continue
        elif job != LOOK:
            g.now.reward = g.now.reward if job >= ACT else 0.0
            for _ in range(steps):
                if g.now.over:
                    break
                if policy != GIVEN:
                    actions[0, b] = _choose(g, policy)
                if job == ACT:
                    _act(g, actions[0, b])
                elif job != CHOOSE:
                    step(g, actions[0, b], actions[1, b])
        if len(observations):
            observe(g, observations[b])
        if len(masks):
            blue.write_mask(g, masks[b])
