"""Deciding where a task's copies live, from what the check found out about it."""

import weakref
from typing import Any, Literal

from repertoire.tasks.copies import AbstractCopies, LocalCopies
from repertoire.tasks.remote import RemoteCopies
from repertoire.tasks.task import Task

MAX_PROCESSES = 256

_exclusive: weakref.WeakSet[AbstractCopies] = weakref.WeakSet()
"""Copies that hold something of which there is only one, such as a licence or a global world."""


class Hosting:
    """A task's copies for one purpose. Opening another task's may close them."""

    def __init__(
        self, task: Task, purpose: Literal["training", "evaluation"], **options: Any
    ) -> None:
        """`options` are further arguments for the environment, which then stays in this process."""
        self.traits = traits = task.traits
        self._training = purpose == "training"
        if not traits.alone:
            processes = task.workers if task.workers > 1 and not options else 0
        elif self._training and (task.workers > 1 or not traits.single):
            processes = MAX_PROCESSES
        else:
            processes = 0
        self.processes = processes
        self.copies: AbstractCopies = (
            RemoteCopies(task, processes)
            if processes
            else LocalCopies(task, own_streams=traits.draws_globally or bool(options), **options)
        )

    def open(self, count: int) -> AbstractCopies:
        """The copies, of which there are now at least `count`. A failure closes them all."""
        copies, traits = self.copies, self.traits
        if copies.count >= count:
            return copies
        if traits.single or (traits.shares_state and not self.processes):
            while _exclusive:
                _exclusive.pop().close()
            _exclusive.add(copies)
        # What a constructor draws is part of the task, and so is the same in every copy. But a
        # generator that it seeds for good would then give every copy the same episodes.
        lanes = range(copies.count, count)
        seeds = [2 * n + 1 + self._training if traits.carries_state else 0 for n in lanes]
        try:
            copies.add(seeds)
        except BaseException:
            copies.close()
            raise
        return copies
