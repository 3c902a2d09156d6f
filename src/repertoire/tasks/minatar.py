"""The games of MinAtar (Young and Tian 2019). The package is GPL, and an optional extra."""

from typing import Any

import gymnasium as gym
import numpy as np

from repertoire.core.errors import require_extra, unknown

_GAMES = ("asterix", "breakout", "freeway", "seaquest", "space_invaders")


class MinAtar(gym.Env[np.ndarray, Any]):
    """All six actions, of which the last is repeated one time in ten, and no difficulty ramp."""

    def __init__(self, game: str = "breakout") -> None:
        require_extra("minatar", "minatar")
        from minatar import Environment

        if game not in _GAMES:
            raise unknown("MinAtar game", game, _GAMES)
        self._game = Environment(game, sticky_action_prob=0.1, difficulty_ramping=False)
        self.observation_space = gym.spaces.Box(0, 1, self._game.state_shape(), np.uint8)
        self.action_space = gym.spaces.Discrete(6)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        if seed is not None:
            self._game.seed(seed)
        # The package would repeat the previous episode's last action, and so not follow its seed.
        self._game.last_action = 0
        self._game.reset()
        return self._game.state().astype(np.uint8), {}

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        reward, terminated = self._game.act(action)
        return self._game.state().astype(np.uint8), float(reward), bool(terminated), False, {}
