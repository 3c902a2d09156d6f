"""Stepping a Gymnasium environment in a network's terms, checking what comes back."""

import math
from collections.abc import Mapping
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
        return _step_of(self.observations, observation, paid, terminated, truncated, info)


def _step_of(
    layout: ObservationLayout,
    observation: Any,
    paid: Any,
    terminated: Any,
    truncated: Any,
    info: Mapping[str, Any],
) -> Step:
    reward = paid.item() if isinstance(paid, np.ndarray) else float(paid)
    if not math.isfinite(reward):
        raise InputError(f"the reward is {reward}")
    features = layout.encode(observation)
    return Step(features, reward, bool(terminated), bool(truncated), bool(info.get("success")))


_MISREADINGS = ValueError, TypeError, LookupError, AttributeError


def encoded(layout: ObservationLayout, observation: Any) -> np.ndarray:
    """The features of an observation that a user hands over, or an `InputError`."""
    try:
        return layout.encode(observation)
    except _MISREADINGS as error:
        raise InputError(f"The observation does not fit its space: {error}.") from None


def checked_step(
    layout: ObservationLayout,
    observation: Any,
    reward: Any,
    terminated: Any,
    truncated: Any,
    info: Mapping[str, Any] | None,
) -> Step:
    """A step that a user hands over, or an `InputError`."""
    try:
        return _step_of(layout, observation, reward, terminated, truncated, info or {})
    except _MISREADINGS as error:
        raise InputError(
            f"Cannot take this step in: {error}. The order is reward, next_observation, "
            "terminated, truncated, info."
        ) from None


def fault(task: str, where: str, error: Exception) -> TrainingError:
    """The error for something that went wrong in an environment. Its own exception is the cause."""
    ours = isinstance(error, InputError)
    what = str(error).rstrip(".") + "." if ours else f"{type(error).__name__}: {error}"
    located = TrainingError(f"Task {task!r}, {where}: {what}")
    located.__cause__ = error.__cause__ if ours else error
    located.__suppress_context__ = True
    return located
