"""Numbered copies of a task's environment, and those that live in this process."""

import abc
import contextlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from repertoire.tasks.actions import NetworkAction
from repertoire.tasks.generators import seeded
from repertoire.tasks.stepping import SeededStepper, Step, Stepper, close_after
from repertoire.tasks.task import Task


class AbstractCopies(abc.ABC):
    """Results come in the order of `lanes`, and a copy's error is raised in place of its result."""

    count = 0
    """How many are open."""
    are_large = False
    """Whether the environment's metadata says that each takes much memory."""

    @abc.abstractmethod
    def add(self, seeds: Sequence[int]) -> None:
        """Build a copy for each seed, which is for the global generators meanwhile."""

    @abc.abstractmethod
    def reset(self, lanes: Iterable[int], seeds: Iterable[int]) -> Iterator[np.ndarray]: ...

    @abc.abstractmethod
    def step(self, lanes: Iterable[int], actions: Iterable[NetworkAction]) -> Iterator[Step]: ...

    @abc.abstractmethod
    def close(self) -> None:
        """Close every copy. More may be added afterwards."""


class LocalCopies(AbstractCopies):
    def __init__(self, task: Task, *, own_streams: bool, **options: Any) -> None:
        """With `own_streams`, each episode has the global generators to itself."""
        self._task, self._options = task, options
        self._kind = SeededStepper if own_streams else Stepper
        self._open = contextlib.ExitStack()
        self.steppers: list[Stepper] = []
        self.left_out: list[str] = []
        """The names of the wrappers that the copies go without."""

    def add(self, seeds: Sequence[int]) -> None:
        for seed in seeds:
            with seeded(seed):
                env, self.left_out = self._task.build(**self._options)
            options = self._task.frames, self._task.action_masks, self._task.logged
            self.steppers.append(self._kind(close_after(self._open, env), *options))
            self.count, self.are_large = self.count + 1, bool(env.metadata.get("large"))

    def reset(self, lanes: Iterable[int], seeds: Iterable[int]) -> Iterator[np.ndarray]:
        for lane, seed in zip(lanes, seeds, strict=True):
            yield self.steppers[lane].reset(seed)

    def step(self, lanes: Iterable[int], actions: Iterable[NetworkAction]) -> Iterator[Step]:
        for lane, action in zip(lanes, actions, strict=True):
            yield self.steppers[lane].step(action)

    def close(self) -> None:
        self.steppers, self.count = [], 0
        self._open.close()
