"""PPO on the history of counts, as on the poster of Hammar and Stadler (DLRL 2021). It never sees a belief."""

from dataclasses import dataclass, replace

import numpy as np

from tocsin.core.arrays import Floats, Ints
from tocsin.core.intervals import Estimate
from tocsin.core.ppo import PpoPolicy, PpoRun, PpoSettings, train_ppo
from tocsin.core.seeds import small_seed
from tocsin.stopping.batch import BELIEF, LEFT, STEP, TOTALS, Batch, simulate_rule
from tocsin.stopping.dynamics import Dynamics
from tocsin.stopping.envs import StoppingVectorEnv, history
from tocsin.stopping.model import STOP, StoppingModel
from tocsin.stopping.solvers.spsa import typical_length

POSTER = PpoSettings(
    steps=1_200_000, layers=(64, 64, 64), rate=5e-4, batch=4000, minibatch=1000, clip=0.2, gae_lambda=0.8
)
COPIES = 100
MEMORY = 4


@dataclass(frozen=True, eq=False)
class CountPolicy:
    """A network that acts on counts. Pass it to `simulate_rule`."""

    network: PpoPolicy

    def __call__(self, batch: Batch, rng: np.random.Generator) -> Ints:
        return self.network.act(history(batch.table), rng)

    @staticmethod
    def usual_counts(model: StoppingModel) -> Floats:
        """Each counter's quiet median."""
        quiet = [counter.quiet for counter in model.counters] or [model.quiet]
        return np.array([np.searchsorted(row.cumsum(), 0.5) for row in quiet], dtype=np.float64)

    def stop_chances(self, model: StoppingModel, counts: Floats) -> Floats:
        """The chance of a first stop on each row of counts, after a few steps of median quiet counts."""
        usual, table = self.usual_counts(model), np.zeros((len(counts), TOTALS))
        table[:, LEFT], table[:, STEP] = model.stops, MEMORY
        earlier = np.tile(usual, (len(counts), MEMORY - 1))
        table = np.hstack([table, counts + (MEMORY - 1) * usual, counts, earlier])
        return self.network.chances(history(table))[:, STOP]

    def by_belief(self, model: StoppingModel, episodes: int = 4000) -> Floats:
        """Rows of stops left, belief and chance of stopping, along the policy's own episodes."""
        rows = []

        def watched(batch: Batch, rng: np.random.Generator) -> Ints:
            rows.append(
                np.c_[batch.table[:, [LEFT, BELIEF]], self.network.chances(history(batch.table))[:, STOP]]
            )
            return self(batch, rng)

        simulate_rule(model, watched, episodes, memory=MEMORY, horizon=_horizon(model))
        return np.concatenate(rows)


def _horizon(model: StoppingModel) -> int:
    return round(100 + 20 * typical_length(model))


def learn_ppo(model: StoppingModel, seed: int = 0, steps: int = POSTER.steps) -> tuple[PpoRun, Estimate]:
    """Train with the poster's settings. The run's scores, and the final value, come from fresh episodes."""
    horizon, length, dynamics = _horizon(model), typical_length(model), Dynamics.of(model)

    def value(network: PpoPolicy, steps: float, stream: str) -> Estimate:
        episodes, own = max(20, round(steps / length)), small_seed(seed, stream)
        return simulate_rule(
            dynamics, CountPolicy(network), episodes, own, memory=MEMORY, horizon=horizon
        ).value

    env = StoppingVectorEnv(model, COPIES, "counts", MEMORY, horizon, autoreset_mode="SameStep")
    settings = replace(POSTER, steps=steps, discount=model.discount, anneal=True)
    run = train_ppo(env, settings, seed, score=lambda network: value(network, 10_000, "curve").mean)
    return run, value(run.policy, 2_000_000, "final")
