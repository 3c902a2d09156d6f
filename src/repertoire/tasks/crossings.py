"""MiniGrid's crossings as Ben-Iwhiwhu et al. 2023 use them."""

from typing import Any

import gymnasium as gym
import numpy as np


class Fixed(gym.Wrapper[np.ndarray, Any, Any, Any]):
    """One layout for every episode, the agent's view alone, and only left, right and forward."""

    def __init__(self, env: gym.Env[Any, Any], seed: int) -> None:
        super().__init__(env)
        assert isinstance(env.observation_space, gym.spaces.Dict)
        self.observation_space = env.observation_space["image"]
        self.action_space = gym.spaces.Discrete(3)
        self._seed = seed

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        observation, info = self.env.reset(seed=self._seed, options=options)
        return observation["image"], info

    def step(self, action: Any) -> tuple[np.ndarray, Any, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        return observation["image"], reward, terminated, truncated, info
