"""A defender trained by PPO. It sees the mode's observation without the adjacency matrix."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar

from tocsin.core.arrays import Ints
from tocsin.core.errors import TocsinError
from tocsin.core.files import AnyPath, load_versioned, save_versioned
from tocsin.core.ppo import PpoPolicy, PpoRun, PpoSettings, train_ppo
from tocsin.core.seeds import spawn_seeds
from tocsin.netsim.batch import Batch, Networks, Reward
from tocsin.netsim.board import Observation
from tocsin.netsim.files.modes import ModeSource

KIND, VERSION = "network defender", 1
TRAINING_STEPS = 300_000
_SETTINGS = PpoSettings(
    layers=(128,), rate=5e-3, batch=4096, minibatch=512, epochs=4, entropy=0.02, anneal=True
)
_COPIES = 128
_MAX_NODES = 2000


@dataclass(frozen=True, eq=False)
class PpoDefender:
    """Takes the likeliest action. `training` and `discount` tell how it learned, unless it was loaded from a file."""

    policy: PpoPolicy
    training: PpoRun | None = field(default=None, repr=False)
    discount: float | None = None
    observation: ClassVar[Observation] = "compact"

    def __call__(self, batch: Batch) -> Ints:
        trained = self.policy.layers[0][0].shape[0], self.policy.layers[-1][0].shape[1]
        if trained != (found := (batch.board.layout.size, batch.board.actions)):
            raise TocsinError(
                "this defender was trained on {} observed values and {} actions, ".format(*trained)
                + "but this mode and network have {} and {}".format(*found)
            )
        actions, playing = batch.choose("idle"), ~batch.over
        actions[playing] = self._precise.act(batch.observe()[playing])
        return actions

    @cached_property
    def _precise(self) -> PpoPolicy:
        """In single precision, rounding that varies with the batch's size could tip a close choice."""
        layers: Any = tuple((weights.astype(float), biases) for weights, biases in self.policy.layers)
        return PpoPolicy(layers)

    def save(self, path: AnyPath) -> None:
        save_versioned(path, KIND, VERSION, self.policy.to_dict())


def load_defender(path: AnyPath) -> PpoDefender:
    stored = load_versioned(path, KIND, VERSION)
    try:
        return PpoDefender(PpoPolicy.from_dict(stored))
    except TocsinError as error:
        raise TocsinError(error.message, path) from None


def train_defender(
    mode: ModeSource,
    network: Networks,
    steps: int = TRAINING_STEPS,
    *,
    seed: int = 0,
    reward: Reward | None = None,
    discount: float | None = None,
    settings: PpoSettings | None = None,
) -> PpoDefender:
    """Train on episodes other than those that `simulate` plays with this seed. `settings` overrides the rest."""
    from tocsin.netsim.envs import NetworkVectorEnv

    env = NetworkVectorEnv(
        mode, network, _COPIES, observation="compact", reward=reward, autoreset_mode="SameStep"
    )
    if env.batch.board.slots > _MAX_NODES:
        raise TocsinError(f"found {env.batch.board.slots:,} nodes; PPO is limited to {_MAX_NODES:,}")
    # Most rewards judge each action at once, and a short view then learns much sooner.
    delayed = reward is not None or env.batch.mode.rewards.function in ("one_per_timestep", "zero_reward")
    discount = (0.95 if delayed else 0.7) if discount is None else discount
    if not 0 < discount <= 1:
        raise TocsinError(f"found {discount}; expected a number above 0, up to 1", place="discount")
    gae_lambda = 0.8 if discount > 0.8 else 0.3
    settings = settings or replace(_SETTINGS, steps=steps, discount=discount, gae_lambda=gae_lambda)
    run = train_ppo(env, settings, spawn_seeds(seed, 1, "training")[0])
    return PpoDefender(run.policy, run, settings.discount)
