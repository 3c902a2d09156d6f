"""Showing how runs are going: bars on a terminal, plain lines anywhere else."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, Progress, Task, TaskID, TextColumn, TimeRemainingColumn
from rich.table import Column
from rich.text import Text

from repertoire.events import EvaluationEvent, Event, NoticeEvent, RetrievalEvent, TaskEndEvent
from repertoire.launch.endings import Ended, Message
from repertoire.training.job import Job

_SECONDS_BETWEEN_LINES = 30


@dataclass
class _Status:
    """What the latest events have said of a job's current task."""

    task: str
    number: int
    step: int = 0
    evaluation: EvaluationEvent | None = None
    priors: Mapping[str, float] = field(default_factory=dict)

    def hear(self, event: Event) -> None:
        self.step = event.step
        if isinstance(event, RetrievalEvent):
            self.priors = {task: weight for task, weight in event.weights.items() if weight > 0}
        elif isinstance(event, EvaluationEvent) and event.evaluated == self.task and not event.live:
            self.evaluation = event


class _TimeLeft(TimeRemainingColumn):
    def render(self, task: Task) -> Text:
        return super().render(task) if task.fields["predictable"] else Text()


class Display:
    def __init__(self, jobs: Sequence[Job], quiet: bool) -> None:
        self._console = Console(
            stderr=True, quiet=quiet, markup=False, highlight=False, emoji=False
        )
        self._bars = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(bar_width=12),
            _TimeLeft(compact=True),
            TextColumn(
                "{task.fields[text]}", markup=False, table_column=Column(no_wrap=True, ratio=1)
            ),
            console=self._console,
            disable=not self._console.is_terminal,
            transient=True,
            expand=True,
            refresh_per_second=4,
        )
        self._left = len(jobs)
        self._rows: dict[str, TaskID] = {}
        self._statuses: dict[str, _Status] = {}
        self._printed: dict[str, float] = {}
        self._said: set[str] = set()

    def __enter__(self) -> Self:
        self._bars.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._bars.disable:
            self._bars.stop()

    def say(self, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            self._console.print(text, soft_wrap=True)

    def __call__(self, job: Job, event: Message) -> None:
        if isinstance(event, NoticeEvent):
            self.say(f"Note: {event.text}")
        elif isinstance(event, Ended):
            self._left -= 1
            if job.name in self._rows:
                self._bars.remove_task(self._rows.pop(job.name))
            how = "failed" if event.error else "saved" if event.signal else "finished"
            self.say(f"{job.name}: {how}" + (f" ({self._left} to go)" if self._left else ""))
        else:
            self._update(job, event)

    def _update(self, job: Job, event: Event) -> None:
        status = self._statuses.get(job.name)
        if status is None or status.task != event.task:
            number = [each.task.name for each in job.tasks].index(event.task) + 1
            status = self._statuses[job.name] = _Status(event.task, number)
        status.hear(event)
        now, text = time.monotonic(), _describe(job, status)
        # `until` skips the rest of a budget at a step that nobody knows beforehand.
        predictable = job.record.protocol.until is None
        if job.name not in self._rows:
            row = self._bars.add_task(
                job.name, total=job.steps, completed=status.step, text=text, predictable=predictable
            )
            self._rows[job.name], self._printed[job.name] = row, now
        self._bars.update(self._rows[job.name], completed=status.step, text=text)
        due = (
            isinstance(event, TaskEndEvent)
            or now - self._printed[job.name] > _SECONDS_BETWEEN_LINES
        )
        if self._bars.disable and due:
            self._printed[job.name] = now
            seconds = next(t for t in self._bars.tasks if t.description == job.name).time_remaining
            if seconds and predictable:
                text += f"  {seconds // 60:.0f}:{seconds % 60:02.0f} left"
            self._console.print(f"{job.name}: {text}", soft_wrap=True)


def _describe(job: Job, status: _Status) -> str:
    parts = [f"{status.task} ({status.number}/{len(job.tasks)})", f"{status.step:,} steps"]
    if latest := status.evaluation:
        if latest.score is not None:
            parts.append(f"score {latest.score:.2f}")
        parts.append(f"return {latest.mean_return:.4g}")
    if status.priors:
        heaviest = sorted(status.priors.items(), key=lambda prior: -prior[1])[:3]
        parts.append("priors " + ", ".join(f"{task} {weight:.2f}" for task, weight in heaviest))
    return "  ".join(parts)
