"""Playing whole episodes, and scoring them."""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from repertoire.core.errors import TrainingError
from repertoire.core.records import Record
from repertoire.tasks.stepping import Stepper, fault
from repertoire.tasks.task import Task

_AT_ONCE = 16


class Actor(Protocol):
    """Plays several episodes side by side, a row each."""

    def start(self, seeds: Sequence[int]) -> None: ...

    def act(self, features: np.ndarray, rewards: np.ndarray) -> np.ndarray:
        """Network actions, given each episode's features and its last reward (0 at first)."""


@dataclass(frozen=True)
class Episodes(Record):
    """One entry per episode."""

    returns: np.ndarray
    successes: np.ndarray
    lengths: np.ndarray
    cut_short: np.ndarray


@dataclass(frozen=True)
class Scoring(Record):
    """How episodes become a score from 0 to 1. With no range and no `success`, there is none."""

    range: tuple[float, float] | None = None
    success: bool = False

    def __call__(self, returns: np.ndarray, successes: np.ndarray) -> float | None:
        if self.success:
            return float(np.mean(successes))
        if self.range is None:
            return None
        low, high = self.range
        # Rounded, so that a perfect return is 1 however its sum was ordered.
        return round(float(np.clip((np.mean(returns) - low) / (high - low), 0, 1)), 12)


def play(
    task: Task,
    actor: Actor,
    seeds: Sequence[int],
    max_steps: int,
    watch: Callable[[Stepper], None] | None = None,
) -> Episodes:
    """One episode per seed, each to its end or `max_steps`, in environments built afresh.

    With `watch`, they can render, and it is called on each after every reset and step.
    """
    kinds = float, bool, int, bool
    episodes = Episodes(*(np.zeros(len(seeds), kind) for kind in kinds))
    try:
        with contextlib.ExitStack() as stack:
            options = {"render_mode": "rgb_array"} if watch else {}
            envs = [Stepper(stack.enter_context(task.make(**options))) for _ in seeds[:_AT_ONCE]]
            for first in range(0, len(seeds), _AT_ONCE):
                group = slice(first, first + _AT_ONCE)
                part = Episodes(*(column[group] for column in vars(episodes).values()))
                _play_together(
                    envs, actor, seeds[group], max_steps, part, watch or (lambda _: None)
                )
    except TrainingError:
        raise
    except Exception as error:
        step = episodes.lengths.max() + 1
        raise fault(task.name, f"step {step} of an evaluation episode", error)  # noqa: B904
    return episodes


def _play_together(
    envs: Sequence[Stepper],
    actor: Actor,
    seeds: Sequence[int],
    max_steps: int,
    into: Episodes,
    watch: Callable[[Stepper], None],
) -> None:
    running = list(range(len(seeds)))
    features = np.stack([envs[lane].reset(seeds[lane]) for lane in running])
    rewards = np.zeros(len(seeds))
    actor.start(seeds)
    for lane in running:
        watch(envs[lane])
    for _ in range(max_steps):
        actions = actor.act(features, rewards).tolist()
        for lane in running.copy():
            step = envs[lane].step(actions[lane])
            watch(envs[lane])
            features[lane], rewards[lane] = step.features, step.reward
            into.returns[lane] += step.reward
            into.successes[lane] |= step.success
            into.lengths[lane] += 1
            if step.terminated or step.truncated:
                running.remove(lane)
        if not running:
            return
    into.cut_short[running] = True
