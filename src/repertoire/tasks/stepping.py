"""Stepping a Gymnasium environment in a network's terms, checking what comes back."""

import contextlib
import dataclasses
import math
import traceback
from collections.abc import Mapping, Sequence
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
    """If the environment says which actions are legal, that mask follows them."""
    reward: float
    terminated: bool
    truncated: bool
    success: bool | None
    """None if the step did not say."""
    numbers: tuple[float, ...] = ()
    """The values in `info` that the user asked to log; NaN where it has none."""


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


def with_mask(
    features: np.ndarray, actions: ActionLayout, mask: Any, *, is_last: bool = False
) -> np.ndarray:
    """`features`, followed by the mask of legal actions. An episode's last state may have none."""
    legal = np.ones(actions.choices.sum(), bool) if mask is None else actions.read_mask(mask)
    if not actions.has_legal_action(legal):
        if not is_last:
            raise InputError("the action mask leaves no legal action")
        legal[:] = True
    return np.concatenate([features, legal])


class Stepper:
    def __init__(
        self,
        env: gym.Env[Any, Any],
        frames: int = 1,
        masks: bool = True,
        logged: Sequence[str] = (),
    ) -> None:
        """Whether `actions` are masked is known after a reset, and they are not without `masks`."""
        self.env, self._masks, self._logged = env, masks, logged
        self.observations = ObservationLayout.of(env.observation_space, frames)
        self.actions = ActionLayout.of(env.action_space)
        has_method = env.has_wrapper_attr("action_masks")
        self._action_masks = env.get_wrapper_attr("action_masks") if has_method else None

    def reset(self, seed: int) -> np.ndarray:
        try:
            result = self.env.reset(seed=seed)
        except (TypeError, ValueError) as error:
            if _shows_old_api(error):
                raise InputError(f"`reset` does not fit Gymnasium's. If {OLD_API}") from error
            raise
        match result:
            case (observation, (Mapping() | None) as info):
                self.first_observation, info = observation, info or {}
                tells = callable(self._action_masks) or "action_mask" in info
                if tells and self._masks and self.actions.discrete:
                    self.actions = dataclasses.replace(self.actions, masked=True)
                self._features = self.observations.follow(None, observation)
                return self._masked(info, ended=False) if self.actions.masked else self._features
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
        features = self._features = self.observations.follow(self._features, observation)
        if self.actions.masked:
            features = self._masked(info, ended=terminated or truncated)
        numbers = tuple(_number(info, key) for key in self._logged) if self._logged else ()
        return Step(features, reward, bool(terminated), bool(truncated), success_of(info), numbers)

    def _masked(self, info: Mapping[str, Any], *, ended: bool) -> np.ndarray:
        mask = self._action_masks() if callable(self._action_masks) else info.get("action_mask")
        if mask is None and not ended:
            raise InputError('info["action_mask"] is missing, though an earlier step had it')
        return with_mask(self._features, self.actions, mask, is_last=ended)


def _number(info: Mapping[str, Any], key: str) -> float:
    try:
        return float(info.get(key, math.nan))
    except (TypeError, ValueError):
        raise InputError(
            f"log_info needs a number, and info[{key!r}] is {info[key]!r:.80}"
        ) from None


class SeededStepper(Stepper):
    """Gives each episode its own stream of the global generators, which its seed fixes.

    It leaves the generators changed, so use it within `generators.seeded`.
    """

    def __init__(self, env: gym.Env[Any, Any], *options: Any) -> None:
        super().__init__(env, *options)
        self._streams = generators.Streams()

    def reset(self, seed: int) -> np.ndarray:
        with self._streams:
            generators.seed_both(seed)
            return super().reset(seed)

    def step(self, action: NetworkAction) -> Step:
        with self._streams:
            return super().step(action)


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
