"""Safetensors files, each named by its own checksum, in a folder or in memory.

A file never changes, so saving writes only what is new and a crash cannot spoil what is there.
"""

import abc
import contextlib
import hashlib
import json
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import safetensors
import safetensors.numpy

from repertoire.core.errors import InputError
from repertoire.core.files import PARTIAL_NAME, remove_if_empty, write_atomically
from repertoire.core.records import Record, decode, encode


def checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def is_stored(path: Path) -> bool:
    """Whether it is named as a store's files are, whole or half written."""
    return re.fullmatch(rf"[0-9a-f]{{64}}\.safetensors|{PARTIAL_NAME}", path.name) is not None


def _header_in(content: bytes) -> dict[str, Any]:
    # A safetensors file starts with its header's length, and then that header in JSON.
    header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
    return json.loads(header["__metadata__"]["repertoire"])


class AbstractStore(abc.ABC):
    """Values under the checksums of their bytes, which a subclass keeps somewhere."""

    def __init__(self, *, built_in_only: bool = False) -> None:
        self._built_in_only = built_in_only
        self._shared: dict[str, Any] = {}
        self._parts: dict[str, list[str]] = {}

    @abc.abstractmethod
    def read(self, key: str) -> bytes:
        """The bytes with this checksum."""

    @abc.abstractmethod
    def write(self, key: str, content: bytes) -> None: ...

    @abc.abstractmethod
    def size(self, key: str) -> int: ...

    @abc.abstractmethod
    def _describe(self, key: str) -> str:
        """Where the value is, for a message."""

    @abc.abstractmethod
    def _keep_only(self, keys: set[str]) -> None: ...

    def put(self, value: Any) -> str:
        """Save `value` and return its key."""
        parts = []

        def save_apart(part: Any) -> str:
            parts.append(self.put(part))
            return parts[-1]

        tree, arrays = encode(value, save_apart, built_in_only=self._built_in_only)
        header = json.dumps({"tree": tree, "parts": parts}, separators=(",", ":"))
        content = safetensors.numpy.save(arrays, metadata={"repertoire": header})
        key = checksum(content)
        self.write(key, content)
        return key

    def get(self, key: str, older: Mapping[str, Callable[..., Any]] = {}) -> Any:
        """Load what `put` saved. `older` builds the records that have changed since."""
        if key in self._shared:
            return self._shared[key]
        content = self.read(key)
        try:
            tree, arrays = _header_in(content)["tree"], safetensors.numpy.load(content)
            value = decode(tree, arrays, self.get, built_in_only=self._built_in_only, older=older)
        except InputError:
            raise
        except (ValueError, TypeError, KeyError) as error:
            raise InputError(f"{self._describe(key)} cannot be read: {error}.") from None
        if isinstance(value, Record) and value.own_file:
            self._shared[key] = value
        return value

    def take(self, source: "AbstractStore", keys: Iterable[str]) -> None:
        """Copy `keys` from another store, with every file that they refer to."""
        needed = source.reachable(keys)
        self._copy(source, needed)
        self._parts |= {key: source._parts[key] for key in needed}

    def _copy(self, source: "AbstractStore", keys: set[str]) -> None:
        for key in keys:
            self.write(key, source.read(key))

    def reachable(self, keys: Iterable[str], *, verify: bool = False) -> set[str]:
        """`keys` and every file that they refer to."""
        found: set[str] = set()
        waiting = list(keys)
        while waiting:
            if (key := waiting.pop()) not in found:
                found.add(key)
                if verify:
                    self._parts[key] = _header_in(self.read(key))["parts"]
                elif key not in self._parts:
                    self._parts[key] = self._header(key)["parts"]
                waiting += self._parts[key]
        return found

    def prune(self, keys: Iterable[str]) -> None:
        """Delete the files that `keys` no longer need, and those that a crash left half written."""
        needed = self.reachable(keys)
        self._parts = {key: self._parts[key] for key in needed}
        self._keep_only(needed)

    def _header(self, key: str) -> dict[str, Any]:
        return _header_in(self.read(key))


class Store(AbstractStore):
    def __init__(self, folder: Path, *, built_in_only: bool = False) -> None:
        super().__init__(built_in_only=built_in_only)
        self.folder = folder

    def path(self, key: str) -> Path:
        if not re.fullmatch("[0-9a-f]{64}", key):
            raise InputError(f"{self.folder} is damaged: {key!r:.80} is not a checksum.")
        return self.folder / f"{key}.safetensors"

    def read(self, key: str) -> bytes:
        """A file's bytes, checked against its name."""
        path = self.path(key)
        if not path.is_file():
            raise InputError(f"{self.folder} is damaged: {path.name} is missing.")
        content = path.read_bytes()
        if checksum(content) != key:
            raise InputError(f"{self.folder} is damaged: {path.name} does not match its checksum.")
        return content

    def write(self, key: str, content: bytes) -> None:
        if not self.path(key).exists():
            self.folder.mkdir(parents=True, exist_ok=True)
            write_atomically(self.path(key), content)

    def _copy(self, source: AbstractStore, keys: set[str]) -> None:
        missing = keys - {path.stem for path in self.folder.glob("*.safetensors")}
        if isinstance(source, Store) and source.folder.resolve() in self.folder.resolve().parents:
            # A run inside a library shares its files, where the file system allows that.
            self.folder.mkdir(parents=True, exist_ok=True)
            for key in list(missing):
                with contextlib.suppress(OSError):
                    self.path(key).hardlink_to(source.path(key))
                    missing.remove(key)
        super()._copy(source, missing)

    def size(self, key: str) -> int:
        return self.path(key).stat().st_size

    def clear(self) -> None:
        """Delete the store's files, and its folder unless that holds anything else."""
        self.prune([])
        remove_if_empty(self.folder)

    def _describe(self, key: str) -> str:
        return str(self.path(key))

    def _keep_only(self, keys: set[str]) -> None:
        for path in filter(is_stored, self.folder.glob("*")):
            if path.stem not in keys:
                path.unlink()

    def _header(self, key: str) -> dict[str, Any]:
        # Without reading the arrays, which may be a whole replay buffer.
        with safetensors.safe_open(self.path(key), "numpy") as file:
            return json.loads(file.metadata()["repertoire"])


class SnapshotStore(Store):
    """Keeps what it has read, for a folder that another process goes on pruning."""

    def __init__(self, folder: Path, *, built_in_only: bool = False) -> None:
        super().__init__(folder, built_in_only=built_in_only)
        self._files: dict[str, bytes] = {}

    def read(self, key: str) -> bytes:
        if key not in self._files:
            self._files[key] = super().read(key)
        return self._files[key]

    def size(self, key: str) -> int:
        return len(self.read(key))

    def _header(self, key: str) -> dict[str, Any]:
        return AbstractStore._header(self, key)


class MemoryStore(AbstractStore):
    def __init__(self, *, built_in_only: bool = False) -> None:
        super().__init__(built_in_only=built_in_only)
        self._files: dict[str, bytes] = {}

    def read(self, key: str) -> bytes:
        return self._files[key]

    def write(self, key: str, content: bytes) -> None:
        self._files[key] = content

    def size(self, key: str) -> int:
        return len(self._files[key])

    def _describe(self, key: str) -> str:
        return "A value in memory"

    def _keep_only(self, keys: set[str]) -> None:
        self._files = {key: self._files[key] for key in keys}
