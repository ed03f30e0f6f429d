"""Proximal policy optimisation, by Stable-Baselines3, on any Gymnasium vector environment.

The environment has a `Box` of observations and `Discrete` actions. Autoreset in the same step suits PPO best;
the other modes work too. The trained policy is plain arrays, so it acts, pickles and saves without PyTorch.
"""

import itertools
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tocsin.core.arrays import Floats, Ints
from tocsin.core.errors import TocsinError, require
from tocsin.core.ppo.settings import PpoSettings
from tocsin.core.progress import progress

__all__ = ["PpoPolicy", "PpoRun", "PpoSettings", "train_ppo"]


@dataclass(frozen=True, eq=False)
class PpoPolicy:
    """A network with tanh between its layers. Each layer is weights (inputs by outputs) and biases.

    >>> policy = PpoPolicy(((np.array([[0, 1]], np.float32), np.zeros(2, np.float32)),))
    >>> policy.act([[-3], [3], [3]], masks=[[1, 1], [1, 1], [1, 0]]).tolist()
    [0, 1, 0]
    """

    layers: tuple[tuple[NDArray[np.float32], NDArray[np.float32]], ...]

    def chances(self, observations: ArrayLike, masks: ArrayLike | None = None) -> Floats:
        """The chance of each action, a row an observation. `masks` is true for the actions allowed."""
        hidden = np.asarray(observations, dtype=np.float32).reshape(-1, self.layers[0][0].shape[0])
        for weights, biases in self.layers[:-1]:
            hidden = np.tanh(hidden @ weights + biases)
        logits = (hidden @ self.layers[-1][0] + self.layers[-1][1]).astype(np.float64)
        if masks is not None:
            logits = np.where(np.asarray(masks, dtype=bool), logits, -1e30)
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        return np.asarray(odds / odds.sum(axis=1, keepdims=True))

    def act(
        self, observations: ArrayLike, rng: np.random.Generator | None = None, masks: ArrayLike | None = None
    ) -> Ints:
        """An action for each observation: drawn with `rng`, or else the likeliest."""
        chances = self.chances(observations, masks)
        if rng is None:
            return np.asarray(chances.argmax(axis=1))
        running = chances.cumsum(axis=1)
        return np.asarray((running <= rng.random((len(running), 1)) * running[:, -1:]).sum(axis=1))

    def to_dict(self) -> dict[str, Any]:
        """Plain values, for JSON."""
        return {"layers": [{"weights": w.tolist(), "biases": b.tolist()} for w, b in self.layers]}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "PpoPolicy":
        """The inverse of `to_dict`."""
        try:
            layers = tuple(
                (np.array(layer["weights"], np.float32), np.array(layer["biases"], np.float32))
                for layer in stored["layers"]
            )
        except (KeyError, TypeError, ValueError) as error:
            raise TocsinError(f"this is not a network that Tocsin trained ({error})") from error
        whole = layers and all(w.ndim == 2 and b.shape == w.shape[1:] for w, b in layers)
        if not whole or any(a[1].size != len(b[0]) for a, b in itertools.pairwise(layers)):
            raise TocsinError("this is not a network that Tocsin trained (its layers do not fit together)")
        return cls(layers)


@dataclass(frozen=True, eq=False)
class PpoRun:
    """A trained policy and its learning curve, with a point an update."""

    policy: PpoPolicy
    steps: Ints
    returns: Floats
    """The mean undiscounted return of the episodes that ended in each batch; NaN if none did."""
    scores: Floats
    """What `score` said of the policy after each update; empty without it."""
    seconds: float


def train_ppo(
    env: Any,
    settings: PpoSettings | None = None,
    seed: int = 0,
    *,
    masked: bool = False,
    score: Callable[[PpoPolicy], float] | None = None,
    label: str | None = "PPO",
) -> PpoRun:
    """Train on one thread; the same seed gives the same policy. `label` names the progress bar.

    With `masked`, `env.action_masks()` gives the allowed actions of each copy, as a row of booleans.
    """
    require("stable_baselines3", "torch")
    from tocsin.core.ppo.trainer import trainer

    settings = settings or PpoSettings()
    steps, returns, scores = [0], [], []
    with trainer(env, settings, seed, masked) as learner, progress(label, settings.steps) as advance:
        started = time.perf_counter()
        while steps[-1] < settings.steps:
            done, ended = learner.update(1 - steps[-1] / settings.steps if settings.anneal else 1.0)
            advance(done - steps[-1])
            steps.append(done)
            returns.append(np.mean(ended) if ended else np.nan)
            if score:
                scores.append(score(PpoPolicy(learner.layers())))
        seconds = time.perf_counter() - started
        policy = PpoPolicy(learner.layers())
    return PpoRun(policy, np.array(steps[1:]), np.array(returns), np.array(scores), seconds)
