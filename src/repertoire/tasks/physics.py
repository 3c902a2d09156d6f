"""Wrappers that turn one environment into a family of tasks."""

from typing import Any

import gymnasium as gym
import numpy as np


def changed_physics(
    env: gym.Env[Any, Any], mass: float = 1.0, gravity: float = 1.0, friction: float = 1.0
) -> gym.Env[Any, Any]:
    """A MuJoCo environment with its bodies' masses, its gravity and its friction multiplied."""
    model = env.get_wrapper_attr("model")
    model.body_mass[:] *= mass
    model.body_inertia[:] *= mass
    model.opt.gravity[:] *= gravity
    model.geom_friction[:, 0] *= friction
    return env


class Reversed(gym.ActionWrapper[Any, np.ndarray, np.ndarray]):
    """Every control does the opposite. The actions' bounds must be symmetric."""

    def action(self, action: np.ndarray) -> np.ndarray:
        return -action
