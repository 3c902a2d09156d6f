"""Stepping a Gymnasium environment in a network's terms, checking what comes back."""

import contextlib
import math
import traceback
from collections.abc import Mapping
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from repertoire.core.errors import InputError, TrainingError
from repertoire.tasks import generators
from repertoire.tasks.actions import ActionLayout, NetworkAction
from repertoire.tasks.observations import ObservationLayout

FAULTS = Exception, SystemExit
"""What an environment may raise. Left alone, `sys.exit` would pass for a finished run."""

OLD_API = (
    "it follows the old Gym API, subclass `gymnasium.Env`, have `reset(*, seed=None, "
    "options=None)` return (observation, info) and `step` return (observation, reward, terminated, "
    "truncated, info), or wrap it in `shimmy.GymV21CompatibilityV0`"
)


class Step(NamedTuple):
    features: np.ndarray
    reward: float
    terminated: bool
    truncated: bool
    success: bool | None
    """None if the step did not say."""


def reward_of(paid: Any) -> float:
    """An environment's reward as a finite float."""
    try:
        number = paid.item() if isinstance(paid, np.ndarray | np.generic) else paid
        # Unlike `float`, this does not read text.
        finite = math.isfinite(number)
    except (TypeError, ValueError):
        raise InputError(
            f"the reward is {paid!r:.80}, which is not a number. `step` must return one float as "
            "its second value"
        ) from None
    if not finite:
        raise InputError(f"the reward is {number}")
    return float(number)


def success_of(info: Mapping[str, Any]) -> bool | None:
    """Meta-World says `success`; Gymnasium-Robotics and highway-env say `is_success`."""
    if "success" in info or "is_success" in info:
        return bool(info.get("success") or info.get("is_success"))
    return None


class Stepper:
    def __init__(self, env: gym.Env[Any, Any]) -> None:
        self.env = env
        self.observations = ObservationLayout.of(env.observation_space)
        self.actions = ActionLayout.of(env.action_space)

    def reset(self, seed: int) -> np.ndarray:
        try:
            result = self.env.reset(seed=seed)
        except (TypeError, ValueError) as error:
            if _shows_old_api(error):
                raise InputError(f"`reset` does not fit Gymnasium's. If {OLD_API}") from error
            raise
        match result:
            case (observation, Mapping() | None):
                self.first_observation = observation
                return self.observations.encode(observation)
        raise InputError(f"`reset` did not return (observation, info). If {OLD_API}")

    def step(self, action: NetworkAction) -> Step:
        decoded = self.actions.decode(action)
        try:
            observation, paid, terminated, truncated, info = self.env.step(decoded)
        except ValueError as error:
            if _shows_old_api(error):
                raise InputError(f"`step` did not return five values. If {OLD_API}") from None
            raise
        reward = paid if type(paid) is float and math.isfinite(paid) else reward_of(paid)
        features = self.observations.encode(observation)
        return Step(features, reward, bool(terminated), bool(truncated), success_of(info))


class SeededStepper(Stepper):
    """Gives each episode its own stream of the global generators, which its seed fixes.

    It leaves the generators changed, so use it within `generators.seeded`.
    """

    def __init__(self, env: gym.Env[Any, Any]) -> None:
        super().__init__(env)
        self._streams = generators.Streams()

    def reset(self, seed: int) -> np.ndarray:
        with self._streams:
            generators.seed_both(seed)
            return super().reset(seed)

    def step(self, action: NetworkAction) -> Step:
        with self._streams:
            return super().step(action)


def encoded(layout: ObservationLayout, observation: Any) -> np.ndarray:
    """The features of an observation that a user hands over, or an `InputError`."""
    try:
        return layout.encode(observation)
    except InputError as error:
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
        paid, features = reward_of(reward), layout.encode(observation)
        return Step(features, paid, bool(terminated), bool(truncated), success_of(info or {}))
    except (ValueError, TypeError, AttributeError) as error:
        raise InputError(
            f"Cannot take this step in: {error}. The order is reward, next_observation, "
            "terminated, truncated, info."
        ) from None


def _shows_old_api(error: Exception) -> bool:
    """Whether a call or its result did not fit. A wrapper may meet that before we do."""
    text = str(error)
    if "(expected 5, got 4)" in text:
        return True
    *_, (frame, _) = traceback.walk_tb(error.__traceback__)
    caller = frame.f_globals.get("__name__", "")
    signs = "unpack", "keyword argument 'seed'", "keyword argument 'options'"
    in_wrapper = caller.startswith(("gymnasium.core", "gymnasium.wrappers"))
    return (in_wrapper or caller == __name__) and any(sign in text for sign in signs)


def close_after(stack: contextlib.ExitStack, env: gym.Env[Any, Any]) -> gym.Env[Any, Any]:
    """Have `stack` close `env`, which may well end its `close` with `sys.exit`."""

    @stack.callback
    def close() -> None:
        with contextlib.suppress(SystemExit):
            env.close()

    return env


def explain(error: BaseException) -> str:
    """What went wrong in an environment, for a message."""
    if isinstance(error, SystemExit):
        return (
            f"it called sys.exit({'' if error.code is None else repr(error.code)}). End an episode "
            "by returning terminated=True, and report a failure by raising an exception."
        )
    if isinstance(error, InputError):
        return str(error).rstrip(".") + "."
    return f"{type(error).__name__}: {error}"


def fault(task: str, where: str, error: BaseException) -> TrainingError:
    """The error for something that went wrong in an environment. Its own exception is the cause."""
    located = TrainingError(f"Task {task!r}, {where}: {explain(error)}")
    located.__cause__ = error.__cause__ if isinstance(error, InputError) else error
    located.__suppress_context__ = True
    return located
