"""MiniGrid's crossings as Ben-Iwhiwhu et al. 2023 use them."""

from typing import Any

import gymnasium as gym
import numpy as np
from minigrid.core.world_object import Lava, Wall
from minigrid.envs.crossing import CrossingEnv

from repertoire.core.errors import unknown

_OBSTACLES = {"wall": Wall, "lava": Lava}
_SIZE = 9

State = tuple[tuple[int, ...], int]
"""The agent's position and direction."""


class Crossing(CrossingEnv):  # type: ignore[misc]
    """One layout for every episode, and the agent's view alone. Actions: left, right, forward."""

    def __init__(
        self,
        obstacle: str = "wall",
        crossings: int = 1,
        layout_seed: int = 860,
        render_mode: str | None = None,
    ) -> None:
        if obstacle not in _OBSTACLES:
            raise unknown("obstacle", obstacle, _OBSTACLES)
        super().__init__(_SIZE, crossings, _OBSTACLES[obstacle], render_mode=render_mode)
        self.observation_space = gym.spaces.Box(0, 255, (7, 7, 3), np.uint8)
        self.action_space = gym.spaces.Discrete(3)
        self.time_limit: int = self.max_steps
        self.reward_decay = 0.9 / self.time_limit
        self._layout_seed = layout_seed
        self._views: dict[State, np.ndarray] = {}

    def get_state(self) -> State:
        return tuple(map(int, self.agent_pos)), int(self.agent_dir)

    def set_state(self, state: State) -> None:
        (self.agent_pos, self.agent_dir), self.step_count = state, 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        return super().reset(seed=self._layout_seed, options=options)

    def gen_obs(self) -> np.ndarray:
        # Drawing a view is most of a step's cost, and the layout never changes.
        if (state := self.get_state()) not in self._views:
            self._views[state] = super().gen_obs()["image"]
        return self._views[state].copy()
