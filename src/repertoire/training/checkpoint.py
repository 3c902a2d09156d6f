"""The one point at which a run's state, tables and library are known to agree."""

import shutil
from pathlib import Path
from typing import Any

from repertoire.core.files import read_versioned_json, write_json
from repertoire.core.store import Store

FORMAT = 1


class Checkpoint:
    def __init__(self, folder: Path) -> None:
        self._store, self._pointer = Store(folder), folder / "checkpoint.json"

    def save(self, state: dict[str, Any]) -> None:
        # The old state stays whole until the pointer moves, whatever fails before that.
        key = self._store.put(state)
        write_json(self._pointer, {"format": FORMAT, "state": key})
        self._store.prune([key])

    def load(self) -> dict[str, Any] | None:
        if not self._pointer.exists():
            return None
        return self._store.get(str(read_versioned_json(self._pointer, FORMAT).get("state")))

    def discard(self) -> None:
        shutil.rmtree(self._store.folder)
