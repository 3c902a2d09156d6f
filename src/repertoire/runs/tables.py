"""The CSV files of a run, which grow while it trains."""

import csv
import io
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from repertoire.core.errors import InputError

Cell = str | int | float | None

# Spreadsheets run a cell that starts with one of these as a formula, unless an apostrophe precedes
# it. A leading apostrophe is itself escaped, so that reading is exact.
_ESCAPED_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")


class EvaluationRow(NamedTuple):
    step: int
    training_task: str
    task: str
    score: float | None
    """None where the task has no score range."""
    mean_return: float


class RetrievalRow(NamedTuple):
    """The support at one retrieval; a task's first and last list every candidate."""

    step: int
    task: str
    source: str
    similarity: float | None
    weight: float


class MixingRow(NamedTuple):
    """The share of `source` in one layer at an evaluation. The task's own scores count as one."""

    step: int
    task: str
    layer: str
    source: str
    weight: float


EVALUATION_COLUMNS = ("step", "training_task", "task", "score", "return")


def to_csv(rows: Iterable[Sequence[Cell]]) -> str:
    """Rows as CSV text in which text stays text."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_escape, row) for row in rows)
    return text.getvalue()


def _escape(cell: Cell) -> Cell:
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_ESCAPED_STARTS) else cell


def read_csv(path: Path, columns: Sequence[str] = ()) -> list[dict[str, str]]:
    """The complete rows of a file that may still be growing; none if it does not exist."""
    if not path.exists():
        return []
    content = path.read_bytes()
    complete = content[: content.rfind(b"\n") + 1].decode("utf-8-sig")
    header, *rows = list(csv.reader(io.StringIO(complete))) or [list(columns)]
    if missing := [name for name in columns if name not in header]:
        raise InputError(f"{path} is damaged: it has no column {missing[0]!r}.")
    return [
        dict(zip(header, (cell.removeprefix("'") for cell in row), strict=True))
        for row in rows
        if row
    ]


class GrowingTable:
    """Appends to a CSV file, first cutting it back to the `size` that a checkpoint recorded."""

    def __init__(self, path: Path, columns: Sequence[str], size: int = 0) -> None:
        self.path, self.columns, self.size = path, columns, size
        if size > (path.stat().st_size if path.exists() else 0):
            raise InputError(f"{path} is shorter than its checkpoint records. Use --redo.")
        if path.exists():
            os.truncate(path, size)

    def append(self, rows: Iterable[Sequence[Cell]]) -> None:
        text = to_csv(rows if self.size else [self.columns, *rows])
        with self.path.open("ab") as file:
            self.size += file.write(text.encode())

    def sync(self) -> int:
        """Force the rows to disk, and return the size for a checkpoint to record."""
        if self.size:
            with self.path.open("ab") as file:
                os.fsync(file.fileno())
        return self.size
