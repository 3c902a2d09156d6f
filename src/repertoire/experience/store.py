"""An append-only file of records, and recall of the nearest ones."""

import json
import math
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from repertoire.core.errors import InputError
from repertoire.core.locks import locked
from repertoire.core.outputs import Output
from repertoire.experience import checks
from repertoire.experience.checks import Features
from repertoire.experience.record import ExperienceRecord

SCHEMA_VERSION = 1


def _starts_as_a_store(path: Path) -> bool:
    """Whether a file with no valid record is a store whose first line a crash cut short."""
    start = b'{"schema_version":'
    return start.startswith(path.read_bytes()[: len(start)])


_STORE = Output("an experience store", _starts_as_a_store)


class Hit(NamedTuple):
    record: ExperienceRecord
    distance: float


class ExperienceStore:
    """Records in the order added, kept in a JSON Lines file if there is a `path`.

    The file is read once, on construction. `skipped` counts its invalid lines.
    """

    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        # Resolved, so that processes reaching the file through a symbolic link share one lock.
        self.path = None if path is None else Path(path).resolve()
        self.skipped = 0
        self._records: list[ExperienceRecord] = []
        if self.path is not None and self.path.exists():
            self._read(self.path)

    def __len__(self) -> int:
        return len(self._records)

    def __iter__(self) -> Iterator[ExperienceRecord]:
        return iter(self.records)

    @property
    def records(self) -> tuple[ExperienceRecord, ...]:
        return tuple(self._records)

    def add(self, record: ExperienceRecord) -> None:
        """Append `record`. Threads and processes may add to one file at the same time."""
        checks.instance("record", record, ExperienceRecord)
        if self.path is None:
            self._records.append(record)
            return
        self.path.parent.mkdir(parents=True, exist_ok=True)
        if self.skipped and not self._records:
            _STORE.check(self.path)
        with locked(self.path, Path(f"{self.path}.lock")):
            _append_line(self.path, _encode(record))
            self._records.append(record)

    def recall(self, features: Features, k: int = 5) -> list[Hit]:
        """Up to `k` records of the same dimension, by Euclidean distance and then run id."""
        query = checks.vector("features", features)
        k = checks.whole("k", k, least=1)
        hits = [
            Hit(record, math.dist(query, record.features))
            for record in self
            if len(record.features) == len(query)
        ]
        if not hits:
            raise InputError(f"{self.path or 'The store'} has no record of dimension {len(query)}.")
        return sorted(hits, key=lambda hit: (hit.distance, hit.record.run_id))[:k]

    def _read(self, path: Path) -> None:
        # Lines are decoded one by one, so that a bad byte costs only its own line.
        for line in path.read_bytes().splitlines():
            try:
                if text := line.decode("utf-8-sig").strip():
                    self._records.append(_decode(text))
            except (ValueError, TypeError, RecursionError):
                self.skipped += 1


def _encode(record: ExperienceRecord) -> bytes:
    return json.dumps({"schema_version": SCHEMA_VERSION, **record.to_dict()}).encode()


def _decode(line: str) -> ExperienceRecord:
    values = checks.mapping("line", json.loads(line))
    version = values.pop("schema_version", SCHEMA_VERSION)
    if version != SCHEMA_VERSION:
        raise InputError(f"schema_version is {version!r}, not {SCHEMA_VERSION}.")
    return ExperienceRecord(**values)


def _append_line(path: Path, line: bytes) -> None:
    with path.open("a+b") as file:
        file.seek(max(file.tell() - 1, 0))
        # A crash can leave half a line, which would swallow this one.
        separator = b"" if file.read(1) in (b"", b"\n") else b"\n"
        file.write(separator + line + b"\n")
        file.flush()
        os.fsync(file.fileno())
