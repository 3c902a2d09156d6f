"""Stepping a Gymnasium environment in a network's terms, checking what comes back."""

import math
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from repertoire.core.errors import InputError, TrainingError
from repertoire.tasks.actions import ActionLayout, NetworkAction
from repertoire.tasks.observations import ObservationLayout


class Step(NamedTuple):
    features: np.ndarray
    reward: float
    terminated: bool
    truncated: bool
    success: bool


class Stepper:
    def __init__(self, env: gym.Env[Any, Any]) -> None:
        self.env = env
        self.observations = ObservationLayout.of(env.observation_space)
        self.actions = ActionLayout.of(env.action_space)

    def reset(self, seed: int) -> np.ndarray:
        observation, _ = self.env.reset(seed=seed)
        return self.observations.encode(observation)

    def step(self, action: NetworkAction) -> Step:
        observation, paid, terminated, truncated, info = self.env.step(self.actions.decode(action))
        reward = paid.item() if isinstance(paid, np.ndarray) else float(paid)
        if not math.isfinite(reward):
            raise InputError(f"the reward is {reward}")
        features = self.observations.encode(observation)
        return Step(features, reward, bool(terminated), bool(truncated), bool(info.get("success")))


def fault(task: str, where: str, error: Exception) -> TrainingError:
    """The error for something that went wrong in an environment. Its own exception is the cause."""
    ours = isinstance(error, InputError)
    what = str(error).rstrip(".") + "." if ours else f"{type(error).__name__}: {error}"
    located = TrainingError(f"Task {task!r}, {where}: {what}")
    located.__cause__ = error.__cause__ if ours else error
    located.__suppress_context__ = True
    return located
