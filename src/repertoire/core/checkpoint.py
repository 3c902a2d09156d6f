"""State on disk that is replaced all at once, or not at all."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from repertoire.core.files import read_versioned_json, write_json
from repertoire.core.store import Store

FORMAT = 2


class Checkpoint:
    def __init__(self, folder: Path) -> None:
        self._store, self._pointer = Store(folder), folder / "checkpoint.json"

    @property
    def exists(self) -> bool:
        return self._pointer.exists()

    def save(self, state: dict[str, Any], **header: object) -> None:
        # The old state stays whole until the pointer moves, whatever fails before that.
        key = self._store.put(state)
        write_json(self._pointer, {"format": FORMAT, "state": key, **header})
        self._store.prune([key])

    def header(self) -> dict[str, Any] | None:
        """Its `format`, and whatever was saved beside the state; None if nothing has been."""
        return read_versioned_json(self._pointer, FORMAT) if self.exists else None

    def load(self, older: Mapping[str, Callable[..., Any]] = {}) -> dict[str, Any] | None:
        """The state. `older` builds the records whose fields have changed since it was saved."""
        if (header := self.header()) is None:
            return None
        return self._store.get(str(header.get("state")), older)

    def discard(self) -> None:
        self._pointer.unlink(missing_ok=True)
        self._store.clear()
