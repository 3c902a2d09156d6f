"""What every run has: a library, tables and a checkpoint, so that it can resume anywhere."""

import abc
import contextlib
import time
from collections.abc import Callable, Iterator
from typing import Any

from repertoire.agent.core import AgentCore
from repertoire.core.checkpoint import Checkpoint
from repertoire.events import Callback, Event, NoticeEvent
from repertoire.library.library import Library
from repertoire.library.manifest import Manifest
from repertoire.tasks.lanes import LanesState
from repertoire.training.job import Job
from repertoire.training.migration import read_checkpoint
from repertoire.training.recorders import TableRecorder, TensorBoardRecorder
from repertoire.training.start import begin

CHECKPOINT_SECONDS = 30.0


class AbstractRun(abc.ABC):
    def __init__(self, job: Job, listen: Callback = lambda event: None) -> None:
        """Start the job, or take it up from its checkpoint."""
        self.job, self.record = job, job.record.model_copy(deep=True)
        self.protocol, self.seed = job.record.protocol, job.record.seed
        self.tasks = [each.task.for_seed(self.seed) for each in job.tasks]
        self.checkpoint = Checkpoint(job.folder.checkpoint)
        self._saved_at = time.monotonic()

        saved = read_checkpoint(self.checkpoint, job)
        self.index: int = saved["index"] if saved else 0
        self.library = self._open_library(saved)
        count = len(self.tasks) if self.protocol.boundaries == "given" else None
        self.agent = AgentCore(job.design, self.library, self.seed, count, self._emit)
        if saved:
            self.record.outcome = self.record.outcome.model_validate(saved["outcome"])
        self._set_up(saved)
        diagnostics = *job.design.diagnostics, *(f"info.{key}" for key in self.protocol.log_info)
        sizes = saved["tables"] if saved else {}
        self._tables = TableRecorder(job.folder, job.design.columns, diagnostics, sizes, self._step)
        self._listeners: list[Callback] = [self._tables, listen]
        self.record.outcome.status = "running"
        self.library.save()
        job.folder.write_record(self.record)

    def run(self, should_stop: Callable[[], bool] = lambda: False) -> bool:
        """Train to the end, and return True; or until `should_stop`, and return False."""
        with self._tensorboard(), contextlib.ExitStack() as stack:
            stack.callback(self._close)
            while self.index < len(self.tasks):
                if not self._train_task(should_stop):
                    return False
                self._leave_task()
        self._finish()
        return True

    @abc.abstractmethod
    def _set_up(self, saved: dict[str, Any] | None) -> None:
        """Start the subclass's own state, or read what `_state` gave."""

    @abc.abstractmethod
    def _state(self) -> dict[str, Any]: ...

    @abc.abstractmethod
    def _train_task(self, should_stop: Callable[[], bool]) -> bool:
        """False if it stopped before the budget's end."""

    @abc.abstractmethod
    def _leave_task(self) -> None: ...

    @abc.abstractmethod
    def _close(self) -> None: ...

    @property
    @abc.abstractmethod
    def _spent(self) -> int | None:
        """The steps of the current task's budget; None between tasks."""

    @property
    def _name(self) -> str:
        return self.tasks[self.index].name

    @property
    def _start(self) -> int:
        return sum(task.steps for task in self.protocol.tasks[: self.index])

    @property
    def _step(self) -> int:
        return self._start + (self._spent or 0)

    def _open_library(self, saved: dict[str, Any] | None) -> Library:
        job, path = self.job, self.job.folder.library
        if saved:
            kept = Library(path, Manifest.model_validate_json(saved["library"]))
            kept.verify()
            return kept
        if library := begin(job):
            self.record.outcome.stored_bytes = -library.size()
        else:
            library = Library(path, job.design.new_manifest(job.tasks[0].adapter.sizes))
        library.manifest.growing = True
        return library

    @contextlib.contextmanager
    def _tensorboard(self) -> Iterator[None]:
        if not self.job.tensorboard:
            yield
            return
        recorder = TensorBoardRecorder(self.job.folder.tensorboard, self._step)
        self._listeners.append(recorder)
        with contextlib.closing(recorder):
            yield

    def _emit(self, event: Event) -> None:
        for listen in self._listeners:
            listen(event)

    def _notice(self, text: str) -> None:
        if text not in self.record.outcome.notices:
            self.record.outcome.notices.append(text)
            self._emit(NoticeEvent(self.record.label, self.seed, self._step, self._name, text))

    def _notice_restart(self, task: str) -> None:
        self._notice(
            f"Task {task!r} did not repeat itself from the same seed and actions, so an episode "
            "was restarted on resuming. Results may differ from an unbroken run's."
        )

    def _logged(self, lanes: LanesState) -> dict[str, float]:
        """The means of the numbers from `info`, since this was last asked."""
        pairs = zip(self.protocol.log_info, lanes.take_logged(), strict=False)
        return {f"info.{key}": mean for key, mean in pairs if mean is not None}

    def _pauses(self, should_stop: Callable[[], bool]) -> bool:
        """Save if that is due, and say whether to stop here."""
        if stops := should_stop():
            self.record.outcome.status = "stopped"
        if stops or time.monotonic() - self._saved_at >= CHECKPOINT_SECONDS:
            self._save()
        return stops

    def _count_time(self) -> None:
        outcome, now = self.record.outcome, time.monotonic()
        spent, self._saved_at = now - self._saved_at, now
        outcome.seconds += spent
        if self._spent is not None:
            outcome.task_seconds[self._name] = outcome.task_seconds.get(self._name, 0) + spent

    def _save(self) -> None:
        """The one point at which a run's state, tables and library are known to agree."""
        self._count_time()
        self.checkpoint.save(
            {
                "index": self.index,
                **self._state(),
                "library": self.library.manifest.model_dump_json(),
                "tables": self._tables.sync(),
                "outcome": self.record.outcome.model_dump(),
            }
        )
        self.library.save()
        self.library.prune()
        self.job.folder.write_record(self.record)

    def _finish(self) -> None:
        self.library.manifest.growing = False
        self.library.save()
        self.library.prune()
        self.record.outcome.stored_bytes += self.library.size()
        self.record.outcome.status = "finished"
        self.job.folder.write_record(self.record)
        self.checkpoint.discard()
