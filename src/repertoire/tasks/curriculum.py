"""A sequence of tasks, with the settings that go with it."""

import dataclasses
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from repertoire.core.errors import InputError, unknown
from repertoire.core.settings import merge
from repertoire.tasks.benchmarks import BENCHMARKS
from repertoire.tasks.task import Task

MAX_TASKS = 2000


class Curriculum:
    """Tasks to learn in order.

    Args:
        tasks: Each a `Task`, a Gymnasium id, or a function that builds an environment.
        name: Shown in reports, and the default output folder.
        extends: A built-in curriculum whose settings to start from, and whose tasks may be given
            by name. With no `tasks`, all of them are taken.
        folder: Where the user's modules are, for `eval` to find them later.
        settings: Any of the run's settings, such as `steps_per_task=40960` or
            `learner={"learning_rate": 6e-4}`.
    """

    def __init__(
        self,
        tasks: Iterable[Task | str | Callable[..., Any]] | None = None,
        *,
        name: str | None = None,
        extends: str | None = None,
        folder: Path | None = None,
        **settings: Any,
    ) -> None:
        if extends is not None and extends not in BENCHMARKS:
            raise unknown("curriculum", extends, BENCHMARKS)
        if isinstance(tasks, str):
            raise InputError(f"A curriculum takes a list of tasks, such as [{tasks!r}].")
        built_in = {task.name: task for task in BENCHMARKS[extends].tasks()} if extends else {}
        listed = list(built_in if tasks is None else tasks)
        if not 1 <= len(listed) <= MAX_TASKS:
            raise InputError(f"A curriculum has 1 to {MAX_TASKS:,} tasks, not {len(listed):,}.")
        self.name = name or extends or "curriculum"
        self.extends, self.folder, self.settings = extends, folder, merge(settings)
        self.tasks = tuple(_named(given, n, built_in) for n, given in enumerate(listed, 1))
        _refuse_repeats(task.name for task in self.tasks)

    def __repr__(self) -> str:
        return f"<Curriculum {self.name!r} of {len(self.tasks)} tasks>"

    @property
    def defaults(self) -> Mapping[str, Any] | None:
        """The settings of the benchmark that it extends, if any."""
        return BENCHMARKS[self.extends].settings if self.extends else None

    def with_tasks(self, tasks: Iterable[Task]) -> "Curriculum":
        """Other tasks, under the same name and settings."""
        return Curriculum(
            tasks, name=self.name, extends=self.extends, folder=self.folder, **self.settings
        )

    def pick(self, names: Iterable[str]) -> tuple[Task, ...]:
        """The named tasks, in the order given."""
        by_name = {task.name: task for task in self.tasks}
        names = list(names)
        for name in names:
            if name not in by_name:
                raise unknown("task", name, by_name)
        _refuse_repeats(names)
        return tuple(by_name[name] for name in names)


def _named(given: Any, number: int, built_in: Mapping[str, Task]) -> Task:
    if isinstance(given, str) and given in built_in:
        return built_in[given]
    task = given if isinstance(given, Task) else Task(given)
    if task.name:
        return task
    name = task.env if isinstance(task.env, str) else getattr(task.env, "__name__", "<lambda>")
    return dataclasses.replace(task, name=f"task-{number}" if name == "<lambda>" else name)


def _refuse_repeats(names: Iterable[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(f"{count} tasks are named {name!r}. Give each its own name.")
