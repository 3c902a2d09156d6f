"""The interface between the lifelong loop and a learner."""

import abc
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from repertoire.learners.model import Agent, Rows
from repertoire.networks.mlp import Architecture
from repertoire.tasks.adapter import Adapter, Sizes
from repertoire.tasks.lanes import Experience
from repertoire.tasks.task import Task


class ActiveTask(NamedTuple):
    task: Task
    adapter: Adapter
    tabular: bool


@dataclass(frozen=True)
class Schedule:
    """Which tasks a learner acts in while a task is current."""

    window: int | None = 1
    """How many of the latest tasks, the current one included; None for all."""
    continues: bool = False
    """Whether SAC keeps its temperature, and the buffered steps of tasks that stay active."""
    labels: bool = False
    """Whether a one-hot task label is part of the input."""
    equal_steps: bool = False
    """Whether active tasks divide an iteration's steps, rather than each taking that many."""

    def active(self, index: int) -> range:
        return range(0 if self.window is None else max(index + 1 - self.window, 0), index + 1)

    def shares(self, steps: int, tasks: int, turn: int) -> list[int]:
        """The steps for each active task. The remainder moves on with `turn`."""
        if not self.equal_steps:
            return [steps] * tasks
        *earlier, current = [(steps + (number + turn) % tasks) // tasks for number in range(tasks)]
        return [*earlier, max(current, 1)]


class Result(NamedTuple):
    """Of one iteration."""

    experience: Experience
    """In the current task."""
    statistics: dict[str, float]
    rows: Rows | None = None


class Learner(abc.ABC):
    """Trains an agent's models. All that changes is in `state`, which checkpoints keep."""

    columns: ClassVar[tuple[str, ...]]
    """The statistics of an iteration."""
    state: Any = None
    """None before the first task."""

    def __init__(self, settings: Any, schedule: Schedule) -> None:
        self.settings, self.schedule = settings, schedule

    @abc.abstractmethod
    def architectures(self, sizes: Sizes) -> dict[str, Architecture]:
        """The networks that it needs, by role."""

    @abc.abstractmethod
    def begin_task(
        self,
        active: Sequence[ActiveTask],
        rng: np.random.Generator,
        keep: Collection[str],
    ) -> None:
        """Set up `state` for the last of `active`. `keep` names groups whose optimiser goes on."""

    @abc.abstractmethod
    def open(self, active: Sequence[ActiveTask]) -> list[str]:
        """Build the environments from `state`. Returns the tasks whose episodes had to restart."""

    @abc.abstractmethod
    def close(self) -> None: ...

    @abc.abstractmethod
    def iterate(self, agent: Agent) -> Result:
        """Act for `settings.iteration_steps`, and train."""

    @abc.abstractmethod
    def reset_optimiser(self, groups: Collection[str]) -> None:
        """Forget the optimiser's state for these groups of every model: they were rewritten."""

    def update(self, agent: Agent, rows: Rows) -> None:
        """Take one extra gradient step on `rows`."""
        raise NotImplementedError("Only PPO trains on rows that a method supplies.")
