"""The hyperparameters of PPO."""

from dataclasses import dataclass

from tocsin.core.errors import TocsinError


@dataclass(frozen=True)
class PpoSettings:
    """`batch` steps are collected for each update, over all the copies of the environment together."""

    steps: int = 200_000
    layers: tuple[int, ...] = (64, 64)
    rate: float = 3e-4
    batch: int = 2048
    minibatch: int = 256
    epochs: int = 10
    clip: float = 0.2
    discount: float = 0.99
    gae_lambda: float = 0.95
    entropy: float = 0.0
    anneal: bool = False
    """Let the rate fall in a line to 0."""
    scale_rewards: bool = True
    """Divide rewards by the running deviation of the return. The curve stays in the environment's units."""

    def __post_init__(self) -> None:
        for name in ("steps", "rate", "batch", "minibatch", "epochs", "clip", "discount"):
            if not getattr(self, name) > 0:
                raise TocsinError(f"found {getattr(self, name)}; expected a number above 0", place=name)
