"""A task so small that any working method learns it in seconds."""

from typing import Any

import gymnasium as gym
import numpy as np


class Cue(gym.Env[np.ndarray, Any]):
    """Three times, a cue is shown and the action should match it; if `flipped`, oppose it."""

    def __init__(self, continuous: bool, flipped: bool) -> None:
        self.observation_space = gym.spaces.Box(0, 1, (3,), np.float32)
        self.action_space = gym.spaces.Box(-1, 1, (1,)) if continuous else gym.spaces.Discrete(2)
        self._continuous, self._flipped = continuous, flipped

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        self._left = 3
        return self._show(), {}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        choice = (float(action[0]) + 1) / 2 if self._continuous else action
        reward = 1 - abs(choice - (self._cue != self._flipped))
        self._left -= 1
        return self._show(), reward / 3, self._left == 0, False, {}

    def _show(self) -> np.ndarray:
        self._cue = bool(self.np_random.integers(2))
        return np.array([self._cue, not self._cue, self._flipped], np.float32)


class Lamps(Cue):
    """One of four lamps is lit, and the action should say whether its number is odd.

    They are features that `Cue` lacks, so a network that has learned `Cue` must learn more, and
    need forget nothing.
    """

    def __init__(self, continuous: bool) -> None:
        super().__init__(continuous, flipped=False)
        self.observation_space = gym.spaces.Box(0, 1, (7,), np.float32)

    def _show(self) -> np.ndarray:
        lamp = int(self.np_random.integers(4))
        self._cue = lamp % 2 == 1
        return np.eye(7, dtype=np.float32)[3 + lamp]
