"""Play many episodes, and compare defenders on the same ones."""

import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from tocsin.core.arrays import Floats, Ints
from tocsin.core.errors import TocsinError
from tocsin.core.intervals import Estimate, estimate, wilson_interval
from tocsin.core.parallel import parallel_map
from tocsin.core.progress import track
from tocsin.netsim.batch import Batch, Networks, Reward, make_board
from tocsin.netsim.board import Board
from tocsin.netsim.defenders import Defender, check_name, make_defender, name_of, observation_of, play
from tocsin.netsim.engine.parts import unused_parts, without
from tocsin.netsim.engine.step import advance
from tocsin.netsim.files.modes import ModeSource
from tocsin.netsim.learned import TRAINING_STEPS, PpoDefender
from tocsin.netsim.mode import Mode
from tocsin.netsim.network import Network
from tocsin.netsim.rollout import Rollout

MAX_EPISODES = 2_000_000
_BYTES_A_BATCH = 4 * 2**20


@dataclass(frozen=True, eq=False)
class Result:
    """How one defender did. `compromised_at[t]` counts nodes after step t, or at the end of a shorter game.

    `extremes` are the rewards of a bad loss and a good win, whether or not these episodes had one.
    """

    name: str
    length: Estimate
    reward: Estimate
    win_rate: Estimate
    win_interval: tuple[float, float]
    extremes: tuple[float, float]
    compromised_at: dict[int, Estimate]
    seconds: float
    steps_per_second: float
    lengths: Ints = field(repr=False)
    rewards: Floats = field(repr=False)
    defender: Defender = field(repr=False)

    @property
    def discount(self) -> float | None:
        """The discount that PPO trained with, if it was trained here. The rewards reported are never discounted."""
        return self.defender.discount if isinstance(self.defender, PpoDefender) else None

    def gain(self, other: "Result") -> Estimate:
        """This defender's reward less the other's, paired by episode."""
        return estimate(self.rewards - other.rewards)

    @property
    def reward_interval(self) -> tuple[float, float]:
        """A 95% interval for the mean reward."""
        return _guarded_interval(self.rewards, *self.extremes)

    def gain_interval(self, other: "Result") -> tuple[float, float]:
        """A 95% interval for `gain`."""
        mine, theirs = (
            np.subtract(self.extremes, self.reward.mean),
            np.subtract(other.extremes, other.reward.mean),
        )
        gains = self.rewards - other.rewards
        return _guarded_interval(
            gains, *(gains.mean() + np.array([min(mine[0], -theirs[1]), max(mine[1], -theirs[0])]))
        )


def _guarded_interval(samples: Floats, low: float, high: float) -> tuple[float, float]:
    """A rare loss can weigh on the mean and yet be in no sample, so each end allows for one more extreme episode."""
    return estimate(np.append(samples, low)).interval()[0], estimate(np.append(samples, high)).interval()[1]


@dataclass(frozen=True, eq=False)
class Comparison:
    """Defenders on the same episodes. `observation_size` is that of the "matrix" layout."""

    mode: Mode
    network: Network
    episodes: int
    seed: int
    actions: int
    observation_size: int
    results: dict[str, Result]

    @property
    def baseline(self) -> Result:
        """The random defender if it played, and else the first."""
        return self.results.get("random", next(iter(self.results.values())))


def simulate(
    mode: ModeSource,
    network: Networks,
    defender: Defender = "random",
    episodes: int = 1000,
    *,
    seed: int | None = None,
    reward: Reward | None = None,
    batch_size: int | None = None,
) -> Result:
    """Play `episodes` games to their end. Episode i is game i of a Batch with this seed.

    >>> simulate("standard", "office", "heuristic", 200).win_rate.mean > 0.5
    True
    """
    found = compare(mode, network, [defender], episodes, seed=seed, reward=reward, batch_size=batch_size)
    return found.baseline


def compare(
    mode: ModeSource,
    network: Networks,
    defenders: Iterable[Defender] | Mapping[str, Defender] = ("random", "idle", "heuristic"),
    episodes: int = 1000,
    *,
    seed: int | None = None,
    reward: Reward | None = None,
    batch_size: int | None = None,
    training_steps: int = TRAINING_STEPS,
    discount: float | None = None,
    lean: bool = False,
) -> Comparison:
    """Let each defender play the same episodes. Without a seed, the mode's is used, or else 0.

    With `lean`, only what this mode and these defenders use is compiled. That halves the wait for a first run,
    and each other kind of run then has a wait of its own.
    """
    if not 1 <= episodes <= MAX_EPISODES:
        raise TocsinError(f"found {episodes:,} episodes; expected 1 to {MAX_EPISODES:,}")
    board = make_board(mode, network)
    seed = (board.mode.seed or 0) if seed is None else seed
    results, named = {}, _named(defenders)
    if lean and reward is None and not advance.signatures:  # type: ignore[attr-defined]
        board = _trimmed(board, list(named.values()))
    for name, given in named.items():
        defender = make_defender(given, board.mode, board.networks, seed, reward, training_steps, discount)
        layout = observation_of(defender)
        own = board if layout == board.observation else make_board(board.mode, board.networks, layout)
        results[name] = _evaluate(name, _Job(own, defender, seed, reward), episodes, batch_size)
    return Comparison(
        board.mode, board.networks[0], episodes, seed, board.actions, board.layout.size, results
    )


def _trimmed(board: Board, defenders: list[Defender]) -> Board:
    if not all(each in ("random", "idle", "heuristic", "rollout") for each in defenders):
        return board
    unused = ["views", "act", *["heuristic"] * ("heuristic" not in defenders and "rollout" not in defenders)]
    return replace(board, rules=without(board.rules, unused + unused_parts(board.rules)))


def _named(defenders: Iterable[Defender] | Mapping[str, Defender]) -> dict[str, Defender]:
    pairs = (
        list(defenders.items()) if isinstance(defenders, Mapping) else [(name_of(d), d) for d in defenders]
    )
    if not pairs or len(dict(pairs)) < len(pairs):
        raise TocsinError(
            f"found the defenders {[name for name, _ in pairs]}; expected one or more, each once"
        )
    for _, defender in pairs:
        if isinstance(defender, str):
            check_name(defender)
    return dict(pairs)


@dataclass(frozen=True)
class _Job:
    board: Board
    defender: Defender
    seed: int
    reward: Reward | None

    @property
    def marks(self) -> list[int]:
        """The steps after which compromises are counted: 1, 2, 5, 10, 20, 50 and so on."""
        end = self.board.mode.max_steps
        return sorted({end} | {k * 10**e for e in range(8) for k in (1, 2, 5) if k * 10**e <= max(end, 50)})

    def __call__(self, games: range) -> tuple[Ints, Floats, Ints, Ints]:
        batch = Batch(self.board, size=len(games), seed=self.seed, first=games.start, reward=self.reward)
        marks = self.marks
        counts = np.empty((len(games), len(marks)), np.int32)
        for column, steps in enumerate(np.diff([0, *marks]).tolist()):
            play(batch, self.defender, steps)
            counts[:, column] = batch.games["compromised"]
        return batch.length.copy(), batch.total.copy(), batch.won.copy(), counts  # type: ignore[return-value]


def _evaluate(name: str, job: _Job, episodes: int, batch_size: int | None) -> Result:
    plans = isinstance(job.defender, Rollout)
    size = batch_size or max(1, _BYTES_A_BATCH // job.board.nodes[0].nbytes // (100 if plans else 1))
    parts = [range(start, min(start + size, episodes)) for start in range(0, episodes, size)]
    warm = Batch(job.board, reward=job.reward)  # compiling and tuning are no part of the time
    if isinstance(job.defender, Rollout):
        job.defender(warm)
    started = time.perf_counter()
    if (plans or isinstance(job.defender, str)) and job.reward is None:
        played = parallel_map(job, parts, threads=True, label=name)
    else:  # users' functions need not be safe in threads
        played = [job(part) for part in track(parts, name)]
    seconds = time.perf_counter() - started
    lengths, rewards, wins, counts = (np.concatenate(each) for each in zip(*played, strict=True))
    stakes, lose = job.board.mode.rewards, job.board.mode.lose
    can_lose = lose.high_value or lose.target or lose.share
    return Result(
        name,
        estimate(lengths),
        estimate(rewards),
        estimate(wins),
        wilson_interval(int(wins.sum()), episodes),
        (
            min(rewards.min(), stakes.loss if can_lose else np.inf),
            max(rewards.max(), stakes.win if not wins.any() else -np.inf),
        ),
        {mark: estimate(column) for mark, column in zip(job.marks, counts.T, strict=True)},
        seconds,
        int(lengths.sum()) / seconds,
        lengths,
        rewards,
        job.defender,
    )
