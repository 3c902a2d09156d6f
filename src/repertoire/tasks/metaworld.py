"""Meta-World's v3 tasks with a visible goal and a new layout at every reset."""

from typing import Any

import gymnasium as gym
import numpy as np

from repertoire.core.errors import require_extra, unknown
from repertoire.tasks import metaworld_shortcuts as shortcuts

_SUFFIX = "-v3-goal-observable"


class MetaWorld(gym.Env[np.ndarray, np.ndarray]):
    """`info["success"]` marks the steps that succeed. Episodes end only by truncation."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 80, "large": True}  # noqa: RUF012

    def __init__(
        self, task: str = "window-close", episode_length: int = 500, render_mode: str | None = None
    ) -> None:
        require_extra("metaworld", "metaworld")
        from metaworld.env_dict import ALL_V3_ENVIRONMENTS_GOAL_OBSERVABLE as classes

        if task + _SUFFIX not in classes:
            raise unknown("Meta-World task", task, [n.removesuffix(_SUFFIX) for n in classes])
        if not 1 <= episode_length <= 500:
            raise ValueError(f"episode_length must be from 1 to 500, not {episode_length}")
        self._simulator = classes[task + _SUFFIX](seed=0, render_mode=render_mode)
        # As shipped, every episode has the same layout, drawn from NumPy's global generator.
        self._simulator._freeze_rand_vec = False
        self._simulator.seeded_rand_vec = True
        shortcuts.take_shortcuts(self._simulator)
        self._episode_length = episode_length
        self.render_mode = render_mode
        # The package's own bounds exclude the goal's position.
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, (39,), np.float32)
        self.action_space = gym.spaces.Box(-1, 1, (4,), np.float32)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        if seed is not None:
            # The package's `reset` ignores its seed.
            self._simulator.seed(seed)
        return shortcuts.reset(self._simulator).astype(np.float32), {}

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        observation, reward, _, _, info = self._simulator.step(action)
        truncated = self._simulator.curr_path_length >= self._episode_length
        return observation.astype(np.float32), float(reward), False, truncated, info

    def render(self) -> Any:
        return self._simulator.render()

    def close(self) -> None:
        if held := vars(self._simulator):
            self._simulator.close()
            # It refers to itself, so its 36 MB would wait for a full garbage collection.
            held.clear()
