"""The part of `ppo` that needs PyTorch: Gymnasium's vector interface, turned into Stable-Baselines3's."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from gymnasium.vector import AutoresetMode
from stable_baselines3 import PPO
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.vec_env import VecEnv, VecNormalize

from tocsin.core.errors import TocsinError
from tocsin.core.ppo.settings import PpoSettings
from tocsin.core.seeds import small_seed


class _Adapter(VecEnv):
    """Flattens observations, appends the action masks to them, and adds up each episode's rewards."""

    def __init__(self, env: Any, seed: int, masked: bool):
        seen, actions = env.single_observation_space, env.single_action_space
        if not isinstance(seen, spaces.Box) or not isinstance(actions, spaces.Discrete) or actions.start:
            raise TocsinError(f"found {seen} and {actions}; PPO needs a Box, and Discrete actions from 0")
        self.env, self.first_seed, self.masked = env, seed, masked
        self.mode = AutoresetMode(env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP))
        self.earned = np.zeros(env.num_envs)
        self.returns: list[float] = []
        width = int(np.prod(seen.shape)) + masked * int(actions.n)
        super().__init__(env.num_envs, spaces.Box(-np.inf, np.inf, (width,), np.float32), actions)

    def _seen(self, observations: Any) -> Any:
        flat = np.array(observations, dtype=np.float32).reshape(self.num_envs, -1)
        return np.hstack([flat, self.env.action_masks()], dtype=np.float32) if self.masked else flat

    def reset(self) -> Any:
        return self._seen(self.env.reset(seed=self.first_seed)[0])

    def step_async(self, actions: Any) -> None:
        self.actions = actions

    def step_wait(self) -> Any:
        observations, rewards, terminated, truncated, info = self.env.step(self.actions)
        seen, done = self._seen(observations), terminated | truncated
        infos: list[dict[str, Any]] = [{} for _ in done]
        # An episode that was cut short is worth its last observation's value, which PPO adds to the reward.
        for i in np.flatnonzero(truncated & ~terminated):
            last = seen[i].copy()
            if self.mode == AutoresetMode.SAME_STEP:
                final = np.ravel(info["final_obs"][i])
                last[: final.size] = final
            infos[i] = {"terminal_observation": last, "TimeLimit.truncated": True}
        self.earned += rewards
        self.returns += self.earned[done].tolist()
        self.earned[done] = 0
        # With autoreset in the next step, each episode gains a first step that earns 0 whatever is done.
        if self.mode == AutoresetMode.DISABLED and done.any():
            seen = self._seen(self.env.reset(options={"reset_mask": done})[0])
        return seen, np.array(rewards, dtype=np.float32), done, infos

    def close(self) -> None:
        """The environment is the caller's to close."""

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return [getattr(self.env, attr_name, None)] * self.num_envs

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        setattr(self.env, attr_name, value)

    def env_method(self, method_name: str, *args: Any, indices: Any = None, **kwargs: Any) -> list[Any]:
        return list(getattr(self.env, method_name)(*args, **kwargs))

    def env_is_wrapped(self, wrapper_class: Any, indices: Any = None) -> list[bool]:
        return [False] * self.num_envs


class _Unmask(BaseFeaturesExtractor):
    """Takes the masks off the end of the observations, and keeps them for the policy's last layer."""

    def __init__(self, observation_space: Any, actions: int):
        super().__init__(observation_space, observation_space.shape[0] - actions)

    def forward(self, observations: torch.Tensor) -> torch.Tensor:
        self.allowed = observations[:, self.features_dim :] > 0
        return observations[:, : self.features_dim]


class _MaskedPolicy(ActorCriticPolicy):
    def _get_action_dist_from_latent(self, latent_pi: torch.Tensor) -> Any:
        features: Any = self.features_extractor
        return self.action_dist.proba_distribution(self.action_net(latent_pi).where(features.allowed, -1e8))


class Learner:
    """PPO, an update at a time."""

    def __init__(self, env: Any, settings: PpoSettings, seed: int, masked: bool):
        self.adapter, self.share = _Adapter(env, small_seed(seed, "environment"), masked), 1.0
        length = max(2, round(settings.batch / env.num_envs))
        self.batch = length * env.num_envs
        network: dict[str, Any] = {"net_arch": list(settings.layers)}
        network["optimizer_kwargs"] = {"eps": 1e-5, "fused": True}
        if masked:
            network["features_extractor_class"] = _Unmask
            network["features_extractor_kwargs"] = {"actions": int(env.single_action_space.n)}
        # Minibatches of one size, so that no update rests on a handful of steps.
        sizes = [size for size in range(2, self.batch + 1) if self.batch % size == 0]
        self.model = PPO(
            _MaskedPolicy if masked else ActorCriticPolicy,
            VecNormalize(
                self.adapter, norm_obs=False, norm_reward=settings.scale_rewards, gamma=settings.discount
            ),
            learning_rate=lambda _: settings.rate * self.share,
            n_steps=length,
            batch_size=min(sizes, key=lambda size: abs(size - settings.minibatch)),
            n_epochs=settings.epochs,
            gamma=settings.discount,
            gae_lambda=settings.gae_lambda,
            clip_range=settings.clip,
            ent_coef=settings.entropy,
            policy_kwargs=network,
            seed=small_seed(seed, "network"),
            device="cpu",
        )
        self.model.set_logger(Logger(None, []))  # the default one makes a folder

    def update(self, share: float) -> tuple[int, list[float]]:
        """Collect a batch and learn at this share of the rate. Returns the steps so far, and new returns."""
        self.share, self.adapter.returns = share, []
        self.model.learn(self.batch, reset_num_timesteps=False)
        return self.model.num_timesteps, self.adapter.returns

    def layers(self) -> tuple[tuple[Any, Any], ...]:
        """A copy of the actor's weights and biases."""
        modules = [*self.model.policy.mlp_extractor.policy_net, self.model.policy.action_net]
        linear = [module for module in modules if isinstance(module, torch.nn.Linear)]
        return tuple((m.weight.detach().numpy().T.copy(), m.bias.detach().numpy().copy()) for m in linear)


@contextmanager
def trainer(env: Any, settings: PpoSettings, seed: int, masked: bool) -> Iterator[Learner]:
    """Stable-Baselines3 seeds the global generators, so they are put back afterwards."""
    threads, python, numpy = torch.get_num_threads(), random.getstate(), np.random.get_state()  # noqa: NPY002
    torch.set_num_threads(1)  # on networks this small, more threads only wait for each other
    try:
        with torch.random.fork_rng(devices=[]):
            yield Learner(env, settings, seed, masked)
    finally:
        torch.set_num_threads(threads)
        random.setstate(python)
        np.random.set_state(numpy)  # noqa: NPY002
