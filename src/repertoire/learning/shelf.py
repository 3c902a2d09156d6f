"""The folder that `learn` grows: a library, with the runs that taught it in `runs/`."""

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path

from repertoire.core.catalogue import EMBEDDINGS
from repertoire.core.digests import Digests
from repertoire.core.errors import InputError
from repertoire.core.files import remove_if_empty
from repertoire.core.locks import locked
from repertoire.core.seeds import stream
from repertoire.core.store import Store, checksum, is_stored
from repertoire.library.library import Library
from repertoire.library.manifest import NAME, Manifest
from repertoire.library.widening import widen
from repertoire.runs.folder import RunFolder, safe_name
from repertoire.tasks.task import Task
from repertoire.training.job import Job

_LOCK, _RUNS = ".lock", "runs"
_NOT_THE_TASK = "score", "teacher", "demonstrations"
"""A stored policy stays right for its task when these change."""


class Shelf:
    """Only replacing `library.json` changes the library, so it is whole at every moment."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.library = Library.open(path) if (path / NAME).exists() else None
        if self.library and self.library.manifest.growing:
            raise InputError(
                f"{path} belongs to an unfinished run or a saved agent, which still needs it as "
                "it is."
            )

    @classmethod
    @contextlib.contextmanager
    def opened(cls, path: Path) -> Iterator["Shelf"]:
        """Locked against other writers. A folder that holds something else is refused."""
        if path.exists() and not (path / NAME).exists() and not _is_unused(path):
            raise InputError(f"{path} is not a library, and not empty. Give a new folder.")
        path.mkdir(parents=True, exist_ok=True)
        with locked(path, path / _LOCK, wait=0):
            shelf = cls(path)
            shelf._drop_copies()
            yield shelf

    @property
    def tasks(self) -> list[str]:
        return self.library.tasks if self.library else []

    def embedding_settings(self) -> dict[str, object]:
        """Those that the library was made with. It never decides which code is imported."""
        if self.library is None or "embedding" not in self.library.manifest.shared:
            return {}
        own = dict(self.library.get_shared("embedding")["signature"])
        if (name := own.pop("embedding")) not in EMBEDDINGS:
            return {}
        return {"method": {"embedding": name, "embedding_settings": own}}

    def require(self, name: str) -> str:
        if name not in self.tasks:
            raise InputError(f"{self.path} has no task {name!r} yet. Learn it without --more.")
        return name

    def spare_name(self, name: str) -> str:
        """What a task is called while it trains further, beside its stored self."""
        spare = f"{name[:180]} (further)"
        while spare in self.tasks:
            spare += "+"
        return spare

    def refuse_changed(self, task: Task) -> None:
        if self.library is None or task.name not in self.tasks:
            return
        entry = self.library.entry(task.name)
        if "definition" in entry.notes:
            same = entry.notes["definition"] == _fingerprint(task)
        else:
            # `run` keeps only a recipe, and none for a task that its script built.
            stored, given = entry.trial.recipe, task.for_seed(entry.trial.seed).recipe()
            same = stored is None or _unscored(stored) == _unscored(given or {})
        if not same:
            raise InputError(
                f"{self.path} has a task named {task.name!r} with another environment, arguments "
                "or wrappers. Give the new one a name of its own, or drop the old with "
                "`repertoire library remove`."
            )

    def refuse_other_hold(self, name: str, steps: int) -> None:
        """The stored policy would be tried at another pace, and might lose to a worse one."""
        assert self.library is not None
        if (own := self.library.details(name).adapter.action_steps) != steps:
            raise InputError(
                f"Task {name!r} was learned with learner.action_steps={own}. Give that setting to "
                "train it further."
            )

    def make_room(self, job: Job) -> None:
        """Start the library, or widen it, for the tasks of a job that was planned without it."""
        sizes = job.tasks[0].adapter.sizes
        if self.library is None or not self.tasks:
            self.library = Library(self.path, job.design.new_manifest(sizes))
        else:
            job.design.check_tasks([each.task.name for each in job.tasks], self.library)
            if bool(sizes.choices) == bool(self.library.manifest.sizes.choices):
                widen(self.library, sizes, stream(job.record.seed, "widening", len(self.tasks)))
        self.library.save()

    def run_folder(self, name: str) -> Path:
        """It is named after the library that it starts from, so a stopped run is found again."""
        return self.path / _RUNS / f"{safe_name(name[:40])}-{self._state}"

    def grown_by(self, job: Job, task: Task) -> Library:
        """The finished job's library, with what it trained stored as `task`. It is not saved."""
        grown = Library(job.folder.library, Manifest.read(job.folder.library))
        entries = grown.manifest.tasks
        entry = entries[-1]
        entry.notes["definition"] = _fingerprint(task)
        if entry.name != task.name:
            entries.pop()
            place = grown.tasks.index(task.name)
            entry.name, entry.priors = task.name, entries[place].priors
            entry.trial = entries[place].trial
            # The note of its blend names it as it was called in training.
            entry.notes.pop("blend", None)
            entries[place] = entry
        return grown

    def publish(self, grown: Library) -> None:
        self.library = grown.copy_to(self.path)
        self.library.save()
        self.library.prune()
        self._drop_copies()

    @property
    def _state(self) -> str:
        return self.library.manifest.checksum[:12] if self.library else ""

    def _drop_copies(self) -> None:
        """Delete the libraries of the runs that have been taken in. Their tables stay."""
        for path in self.path.glob(f"{_RUNS}/*/*/seed-*/library"):
            folder = RunFolder(path.parent)
            is_past = not path.parents[2].name.endswith(self._state)
            if is_past and folder.started and folder.record().outcome.status == "finished":
                (path / NAME).unlink(missing_ok=True)
                Store(path).clear()
                remove_if_empty(path)


def _is_unused(path: Path) -> bool:
    return path.is_dir() and all(each.name == _LOCK or is_stored(each) for each in path.iterdir())


def _unscored(definition: dict[str, object]) -> dict[str, object]:
    return {key: value for key, value in definition.items() if key not in _NOT_THE_TASK}


def _fingerprint(task: Task) -> str:
    return checksum(json.dumps(_unscored(task.definition(Digests())), sort_keys=True).encode())
