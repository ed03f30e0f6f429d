"""Many games stepped together. Everything else, from the Gymnasium environments to `simulate`, is built on this."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tocsin.core.arrays import Bools, Floats, Ints
from tocsin.core.errors import TocsinError, unknown
from tocsin.core.parallel import cores, thread_pool
from tocsin.core.seeds import spawn_seeds
from tocsin.netsim.board import MAX_MATRIX_NODES, Board, Observation, set_up
from tocsin.netsim.engine import state as s
from tocsin.netsim.engine import step as engine
from tocsin.netsim.engine.state import PASS, Array
from tocsin.netsim.files.modes import ModeSource, load_mode
from tocsin.netsim.files.networks import NetworkSource, load_network
from tocsin.netsim.mode import Mode
from tocsin.netsim.network import Network

MAX_BYTES = 4 * 2**30
_WORK_A_THREAD = 20_000  # nodes times steps; less than this is done before a thread has woken
NO_OBSERVATIONS = np.zeros((0, 0), np.float32)
NO_MASKS = np.zeros((0, 0), np.bool_)


@dataclass(frozen=True)
class Turn:
    """What a reward function of your own is given: arrays with a value a game, just after blue has acted.

    `action` holds names from BLUE_ACTIONS, `node` the node acted on or -1, and `size` the nodes in play.
    The other fields count nodes. Each node's state is in `batch`.
    """

    action: NDArray[np.str_]
    node: Ints
    size: Ints
    compromised_before: Ints
    compromised: Ints
    seen_before: Ints
    seen: Ints
    isolated_before: Ints
    isolated: Ints
    vulnerability_drop: Floats
    batch: "Batch"


Reward = Callable[[Turn], ArrayLike]
Networks = NetworkSource | Sequence[Network]


def make_board(mode: ModeSource, network: Networks, observation: Observation = "matrix") -> Board:
    several = isinstance(network, list | tuple)
    sources: Any = network if several else [network]
    return set_up(load_mode(mode), [load_network(each) for each in sources], observation)


class Batch:
    """`size` games, numbered from `first`. A game depends on the seed and its number, and on no other game.

    Given several networks, the games take them in turn. The arrays of nodes, such as `compromised`, are live
    views with a row a game and a column a node. Only `vulnerability` may be written to.

    >>> batch = Batch(Mode(), "office", size=3, seed=1)
    >>> batch.vulnerability[:] = 0.2
    >>> rewards = batch.step(batch.index("make_safe", batch.seen.argmax(axis=1)))
    >>> batch.length.tolist()
    [1, 1, 1]
    """

    def __init__(
        self,
        mode: ModeSource | Board,
        network: Networks = (),
        size: int = 1,
        *,
        seed: int | None = None,
        first: int = 0,
        observation: Observation = "matrix",
        reward: Reward | None = None,
        log_attacks: bool = False,
    ) -> None:
        self.board = board = mode if isinstance(mode, Board) else make_board(mode, network, observation)
        self.mode: Mode = board.mode
        self.size, self.first, self.reward_function = size, first, reward
        own_links = bool(board.rules["decoys"][0])
        if size < 1 or size * (board.nodes[0].nbytes + own_links * board.links[0].nbytes) > MAX_BYTES:
            raise TocsinError(
                f"found a batch of {size:,} games; expected at least 1, and at most 4 GB of state"
            )
        rules = board.rules.copy()
        if reward is not None:
            rules["reward"] = s.ZERO
        self.games: Array = np.zeros(size, s.GAME)
        self.nodes: Array = np.zeros((size, board.slots), s.NODE)
        self.links: Array = np.zeros((size, board.links.shape[1]), np.int32) if own_links else board.links
        # Natural spread attacks each node at most once. Each of up to three actions tries each node or edge.
        self.attacks: Array = np.zeros(
            (size, log_attacks * 4 * (board.slots + board.links.shape[1])), s.ATTACK
        )
        self.bind(rules)
        self.games["network"] = np.arange(first, first + size) % len(board.networks)
        self.reset((self.mode.seed or 0) if seed is None else seed)

    def bind(self, rules: Array) -> None:
        """Play on under these rules."""
        self.orders: Array = np.full((2, self.size), PASS, np.int64)
        board = self.board
        self.tables = engine.Tables(
            rules,
            board.ends,
            board.nodes,
            board.links,
            self.games,
            self.nodes,
            self.links,
            self.attacks,
            self.orders,
        )
        self._arrays = tuple(self.tables)

    def take(self, rows: Ints, axis: int = 0) -> "Batch":
        """Copies of these games as they stand, which log no attacks."""
        taken = copy.copy(self)
        taken.size, taken.games, taken.nodes = len(rows), self.games.take(rows), self.nodes.take(rows, axis)
        taken.links = self.links[rows] if self.board.rules["decoys"][0] else self.links
        taken.attacks = np.zeros((len(rows), 0), s.ATTACK)
        taken.bind(self.tables.rules)
        return taken

    vulnerability = property(lambda self: self.nodes["vulnerability"])
    initial_vulnerability = property(lambda self: self.nodes["initial"], doc="What a restore goes back to.")
    compromised = property(lambda self: _fixed(self.nodes["compromised"]), doc="The truth.")
    seen = property(lambda self: _fixed(self.nodes["seen"]), doc="The compromises that blue knows of.")
    isolated = property(lambda self: _fixed(self.nodes["isolated"]))
    entry = property(lambda self: _fixed(self.nodes["entry"]))
    high_value = property(lambda self: _fixed(self.nodes["high_value"]))
    over = property(lambda self: _fixed(self.games["over"]))
    won = property(lambda self: _fixed(self.games["won"]))
    length = property(lambda self: _fixed(self.games["length"]), doc="Steps played, with the losing one.")
    total = property(lambda self: _fixed(self.games["total"]), doc="The episode's reward so far.")

    @property
    def exposed(self) -> Bools:
        """The nodes that have a compromised neighbour in the current graph."""
        return np.asarray((self.nodes["exposure"] > 0) & ~self.nodes["isolated"] & self.in_play)

    @property
    def in_play(self) -> Bools:
        """All but the decoys that are not placed."""
        return np.asarray(np.arange(self.board.slots) < self.games["size"][:, None])

    def reset(self, seed: int | None = None, which: ArrayLike | None = None) -> None:
        """Start the next episode of every game, or of those in `which`. With a seed, start again from its first."""
        chosen: Any = slice(None) if which is None else np.asarray(which)
        if seed is not None:
            numbers = np.arange(self.first, self.first + self.size, dtype=np.uint64)
            # The engine scrambles these. An odd stride keeps them apart from its own counting.
            streams = np.uint64(spawn_seeds(seed, 1, "netsim")[0]) + numbers * np.uint64(0xD1342543DE82EF95)
            self.games["stream"][chosen], self.games["episode"][chosen] = streams[chosen], 0
        kept = self.games["over"].copy()
        kept[chosen] = False
        self.games["over"] = False
        self.games["over"][chosen] = True
        self.run(engine.RESTART)
        self.games["over"] = kept

    def step(self, actions: ArrayLike) -> Floats:
        """Play a step, with an action a game, and return blue's rewards. A game that is over stays so, and pays 0."""
        self.order(actions)
        self.run(engine.STEP)
        return np.array(self.games["reward"])

    def act(self, actions: ArrayLike) -> None:
        """Take an action between steps: no time passes, red does not move and nothing is paid."""
        self.order(actions)
        self.run(engine.ACT)

    def play(self, defender: str, steps: int | None = None) -> None:
        """Let "idle", "random" or "heuristic" play for `steps`, or to the end."""
        policy, left = _policy(defender), self.mode.max_steps if steps is None else steps
        at_once = left if self.reward_function is None else 1
        while left > 0 and not self.games["over"].all():
            self.run(engine.STEP, policy=policy, steps=at_once)
            left -= at_once

    def choose(self, defender: str) -> Ints:
        """The actions that "idle", "random" or "heuristic" would take now. The heuristic must see every step."""
        self.run(engine.CHOOSE, policy=_policy(defender))
        return np.array(self.orders[0])

    def observe(self) -> NDArray[np.float32]:
        """What blue sees, a row a game."""
        observations = self.new_observations()
        self.run(engine.LOOK, observations)
        return observations

    def masks(self) -> Bools:
        """The actions that have an object, a row a game."""
        masks = self.new_masks()
        self.run(engine.LOOK, masks=masks)
        return masks

    def index(self, action: str, where: ArrayLike = 0) -> Ints:
        """The index of an action on each node in `where`, or for "decoy" on each edge. -1 in `where` gives PASS."""
        allowed = dict.fromkeys((*self.mode.defender.actions, "do_nothing"))
        if action not in allowed:
            raise TocsinError(unknown("action", action, allowed))
        rules, places = self.board.rules[0], np.asarray(where, np.int64)
        if action in ("scan", "do_nothing"):
            found = np.full_like(places, rules["scan_index" if action == "scan" else "nothing_index"])
        elif action == "decoy":
            found = places
        else:
            offset = rules["node_actions"].tolist().index(s.BLUE_ACTIONS.index(action))
            found = rules["first_node_index"] + places * rules["per_node"] + offset
        return np.where(places < 0, PASS, found)

    def order(self, actions: ArrayLike) -> None:
        """Set blue's actions for the next `run`."""
        given = np.asarray(actions)
        if given.dtype.kind not in "iu" or given.shape not in ((), (self.size,)):
            raise TocsinError(
                f"found actions of shape {given.shape} and type {given.dtype}; "
                f"expected a whole number for each of {self.size} games"
            )
        self.orders[0] = given

    def new_observations(self) -> NDArray[np.float32]:
        layout = self.board.layout
        if "matrix" in layout.starts and self.board.slots > MAX_MATRIX_NODES:
            raise TocsinError(
                f"the adjacency matrix is limited to {MAX_MATRIX_NODES:,} nodes; use observation='nodes'"
            )
        if 4 * self.size * layout.size > MAX_BYTES:
            raise TocsinError(
                "these observations would take over 4 GB; use fewer games, or observation='nodes'"
            )
        return np.empty((self.size, layout.size), np.float32)

    def new_masks(self) -> Bools:
        return np.empty((self.size, self.board.actions), np.bool_)

    def run(
        self,
        job: int,
        observations: Array = NO_OBSERVATIONS,
        masks: Array = NO_MASKS,
        policy: int = engine.GIVEN,
        steps: int = 1,
    ) -> None:
        """Run one of the engine's jobs, on all cores if it is long enough to gain."""
        custom = self.reward_function is not None and job <= engine.STEP_OR_RESTART
        playing = ~self.games["over"] if custom else None
        arguments = (self._arrays, observations, masks, job, policy, steps)
        shares = self.size * (self.nodes.shape[1] + 16) * steps // _WORK_A_THREAD
        if shares < 2 or (shares := min(shares, self.size, cores())) < 2:
            engine.advance(*arguments, 0, self.size)
        else:
            first, *rest = pairwise(self.size * share // shares for share in range(shares + 1))
            others = [thread_pool().submit(engine.advance, *arguments, *part) for part in rest]
            engine.advance(*arguments, *first)
            for other in others:
                other.result()
        if playing is not None:
            self._pay(playing & ~self.games["over"])

    def _pay(self, playing: Bools) -> None:
        """Add the user's own reward, which like the built-in ones gives way to that for a win or a loss."""
        assert self.reward_function is not None
        counts = {name: self.games[name].copy() for name in list(Turn.__annotations__)[1:-1]}
        turn = Turn(np.array(s.BLUE_ACTIONS)[self.games["action"]], **counts, batch=self)
        rewards = np.asarray(self.reward_function(turn), np.float64)
        if (
            rewards.shape not in ((), playing.shape)
            or not np.isfinite(paid := np.where(playing, rewards, 0)).all()
        ):
            raise TocsinError(
                f"the reward function must return a finite number for each of {self.size} games"
            )
        self.games["reward"] += paid
        self.games["total"] += paid


def _fixed(view: Array) -> Array:
    view.flags.writeable = False
    return view


def _policy(defender: str) -> int:
    if defender not in engine.POLICIES[1:]:
        raise TocsinError(unknown("defender", defender, engine.POLICIES[1:]))
    return engine.POLICIES.index(defender)
