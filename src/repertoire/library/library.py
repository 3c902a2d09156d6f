"""A folder of learned policies."""

import contextlib
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from repertoire.core.errors import InputError, unknown
from repertoire.core.locks import locked
from repertoire.core.records import Record
from repertoire.core.store import AbstractStore, MemoryStore, SnapshotStore, Store, is_stored
from repertoire.library.export import EXPORT, to_onnx
from repertoire.library.manifest import Entry, Manifest
from repertoire.library.policy import Policy
from repertoire.library.selector import Selector
from repertoire.networks import columns  # noqa: F401  (it defines kinds of stored policy)
from repertoire.networks.masks import Mask, PackedMask
from repertoire.networks.mlp import AbstractStored
from repertoire.recognition import lookup  # noqa: F401  (it defines a kind of extra)
from repertoire.similarity import dynamics  # noqa: F401  (it defines a kind of extra)
from repertoire.similarity.retrieval import cosines
from repertoire.tasks.adapter import Adapter
from repertoire.tasks.episodes import Scoring

Shared = TypeVar("Shared")


@dataclass(frozen=True)
class Details(Record):
    adapter: Adapter
    scoring: Scoring
    embedding: np.ndarray | None


class Library:
    """Stored policies, in the order they were learned. Opening one never runs code from it."""

    def __init__(self, path: Path | None, manifest: Manifest) -> None:
        """With no `path` it lives in memory, as an agent's does."""
        self.path, self.manifest = path, manifest
        self._store: AbstractStore = (
            Store(path, built_in_only=True) if path else MemoryStore(built_in_only=True)
        )
        self._loaded: dict[str, Any] = {}

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> "Library":
        """Open a library, checking every file against its checksum.

        One that is still training is read into memory, and stays as it was at that moment.
        """
        folder = Path(path)
        snapshot = SnapshotStore(folder, built_in_only=True)
        while True:
            library = cls(folder, Manifest.read(folder))
            if library.manifest.growing:
                library._store = snapshot
            try:
                library.verify()
            except (InputError, FileNotFoundError):
                # A writer deletes a file only after it has published a listing without it.
                if Manifest.read(folder) == library.manifest:
                    raise
            else:
                return library

    def verify(self) -> None:
        """Check that every file is there, and matches its checksum."""
        self._store.reachable(self.manifest.files, verify=True)

    def __repr__(self) -> str:
        where = f"at {self.path}" if self.path else "in memory"
        return f"<Library of {len(self.tasks)} tasks {where}>"

    @property
    def name(self) -> str:
        """What messages call it."""
        return str(self.path or "the agent's library")

    @property
    def tasks(self) -> list[str]:
        return [entry.name for entry in self.manifest.tasks]

    def policy(self, task: str, *, sample: bool | None = None, seed: int | None = None) -> Policy:
        """The task's policy: a function from a raw observation to an action.

        Args:
            task: Its name.
            sample: Whether to draw discrete actions; by default as it was stored.
            seed: For those draws.
        """
        sampled = self.entry(task).sampled if sample is None else sample
        adapter = self.details(task).adapter
        return Policy(self.stored(task), adapter, self.manifest.squashes, sampled, seed)

    def selector(self, tasks: Sequence[str] | None = None) -> Selector:
        """Something that acts without being told the task, among `tasks` or all of them."""
        return Selector(self, tasks)

    def by_spaces(self, tasks: Sequence[str]) -> list[list[str]]:
        """`tasks` in groups that have the same observations and actions, in their order."""
        groups: list[tuple[Adapter, list[str]]] = []
        for task in tasks:
            adapter = self.details(task).adapter
            found = next((names for first, names in groups if first.matches(adapter)), None)
            if found is None:
                groups.append((adapter, found := []))
            found.append(task)
        return [names for _, names in groups]

    def similarities(self) -> np.ndarray:
        """The cosine between every two tasks' embeddings, in the order of `tasks`."""
        embeddings = [self.details(task).embedding for task in self.tasks]
        for task, embedding in zip(self.tasks, embeddings, strict=True):
            if embedding is None:
                raise InputError(f"Task {task!r} was stored without an embedding.")
        if self.was_widened:
            raise InputError(f"{self.name} was widened, so its embeddings cannot all be compared.")
        stacked = np.array(embeddings)
        return np.array([cosines(embedding, stacked) for embedding in stacked])

    def export(
        self,
        task: str,
        path: str | os.PathLike[str],
        *,
        sample: bool | None = None,
        flag: bool = False,
    ) -> None:
        """Write the task's policy as a batched ONNX model that needs only onnxruntime.

        Args:
            task: Its name.
            path: The file to write.
            sample: As for `policy`.
            flag: Add an output `valid`, which is false for a row that is not finite or lies outside
                its categories.
        """
        EXPORT.write(Path(path), to_onnx(self.policy(task, sample=sample), task, flag=flag))

    def compress(self, path: str | os.PathLike[str], threshold: float = 0.5) -> "Library":
        """Write a copy with two bits a score, in which every task acts exactly as it does here."""
        if not 0 <= threshold < np.inf:
            raise InputError(f"The threshold must be 0 or more, not {threshold}.")
        copy = self.copy_to(None)
        for task in self.tasks:
            copy.replace(task, self._packed(task, threshold))
        return copy.publish(Path(path), self)

    def remove(self, task: str) -> None:
        """Drop a task so that it can be learned again. The other tasks' files do not change."""
        with self.editing():
            self.manifest.tasks.remove(self.entry(task))

    @contextlib.contextmanager
    def editing(self) -> Iterator[None]:
        """Lock a finished library, and publish the changes that are made meanwhile."""
        if self.path is None:
            raise InputError("An agent still needs its library as it is. Change a saved copy.")
        with locked(self.path, self.path / ".lock"):
            self.manifest = Manifest.read(self.path)
            if self.manifest.growing:
                raise InputError(
                    f"{self.path} belongs to an unfinished run or a saved agent, which still needs "
                    "it as it is."
                )
            yield
            self.save()
            self.prune()

    def entry(self, task: str) -> Entry:
        for entry in self.manifest.tasks:
            if entry.name == task:
                return entry
        raise unknown("task", task, self.tasks)

    def stored(self, task: str) -> AbstractStored:
        return self._load(self.entry(task).policy)

    def details(self, task: str) -> Details:
        return self._load(self.entry(task).details)

    def extra(self, task: str, name: str) -> Any:
        """Something else that the task's method kept, such as its critics; None if it did not."""
        key = self.entry(task).extras.get(name)
        return self._load(key) if key else None

    @property
    def was_widened(self) -> bool:
        """Whether some of its policies are narrower than its networks now are."""
        return any(self.details(task).adapter.sizes != self.manifest.sizes for task in self.tasks)

    def size(self, task: str | None = None) -> int:
        """The bytes on disk of the whole library, or of the file with one task's policy."""
        keys = [self.entry(task).policy] if task else self._store.reachable(self.manifest.files)
        return sum(map(self._store.size, keys))

    def shared(self, name: str, make: Callable[[], Shared]) -> Shared:
        """Something that all tasks use, such as the backbone. `make` runs if it is not yet here."""
        if name not in self.manifest.shared:
            self.share(name, make())
        return self.get_shared(name)

    def get_shared(self, name: str) -> Any:
        return self._load(self.manifest.shared[name])

    def share(self, name: str, value: Any) -> None:
        self.manifest.shared[name] = self._store.put(value)

    def add(self, stored: AbstractStored, details: Details, **entry: Any) -> None:
        put = self._store.put
        added = Entry(policy=put(stored), details=put(details), **entry)
        self.manifest.tasks.append(added)
        adapter = details.adapter
        if added.sampled or adapter.actions.masked or adapter.observations.frames > 1:
            self.manifest.format = max(self.manifest.format, 2)

    def add_extra(self, task: str, name: str, value: object) -> None:
        entry = self.entry(task)
        entry.extras = entry.extras | {name: self._store.put(value)}
        self.manifest.format = max(self.manifest.format, 2)

    def replace(self, task: str, stored: AbstractStored) -> None:
        self.entry(task).policy = self._store.put(stored)

    def replace_details(self, task: str, details: Details) -> None:
        self.entry(task).details = self._store.put(details)

    def save(self) -> None:
        """Publish the changes. Until then, a reader sees the library as it was."""
        if self.path:
            self.manifest.write(self.path)

    def prune(self) -> None:
        """Delete the files that the library no longer lists."""
        files = set(self.manifest.files)
        self._store.prune(files)
        self._loaded = {key: value for key, value in self._loaded.items() if key in files}

    def copy_to(self, path: Path | None) -> "Library":
        """An unsaved copy, in a folder or in memory."""
        copy = Library(path, self.manifest.model_copy(deep=True))
        copy._store.take(self._store, self.manifest.files)
        return copy

    def check_room_for_copy(self, out: Path) -> None:
        """Refuse, before any long work, a folder that `publish` is sure to refuse."""
        _require_unused(out, lambda path: True)

    def publish(self, out: Path, source: "Library") -> "Library":
        """Write a finished copy into a folder that is empty, but for a killed attempt's files.

        Those are the copy's own, or those of the `source` that it was made from.
        """
        keys = {
            key for each in (self, source) for key in each._store.reachable(each.manifest.files)
        }
        _require_unused(out, lambda path: path.suffix == ".partial" or path.stem in keys)
        copy = self.copy_to(out)
        copy.manifest.growing = False
        copy.prune()
        copy.save()
        return copy

    def _packed(self, task: str, threshold: float) -> PackedMask:
        mask = self.stored(task)
        if isinstance(mask, Mask) and not mask.continuous:
            return PackedMask.ternary(mask, threshold, exact=True)
        if isinstance(mask, PackedMask):
            return mask
        method = self.entry(task).method
        raise InputError(f"Only binary masks compress, and {method} did not store {task!r} as one.")

    def _load(self, key: str) -> Any:
        # Filled only by reading, so what is evaluated is what reached the disk.
        if key not in self._loaded:
            self._loaded[key] = self._store.get(key)
        return self._loaded[key]


def _require_unused(out: Path, is_left_over: Callable[[Path], bool]) -> None:
    """`is_left_over` says which of a store's files a killed attempt may have written."""
    inside = out.iterdir() if out.is_dir() else [out] * out.exists()
    if not all(is_stored(path) and is_left_over(path) for path in inside):
        raise InputError(f"{out} already exists. Give a new or empty folder.")
