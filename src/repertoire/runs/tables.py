"""The CSV files of a run, which grow while it trains."""

import codecs
import csv
import io
import math
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from repertoire.core.errors import InputError
from repertoire.core.files import sync_folder, write_atomically
from repertoire.core.outputs import Output, starts_with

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

# The second case is a header that a full disk cut short.
TABLE = Output("a run's table", starts_with(rb'"?step"?[,;]"?(training_)?task\b|s[a-z_,]{0,17}\Z'))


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


def number(cell: str | None) -> float:
    """NaN for a cell that is empty, or holds text."""
    try:
        return float(cell or "nan")
    except ValueError:
        return math.nan


def has_rows(path: Path) -> bool:
    return path.exists() and len(path.read_bytes().splitlines()) > 1


class GrowingTable:
    """Appends to a CSV file whose first column is the step.

    It first cuts the file back to the `size` in bytes that a checkpoint recorded at `step`.
    """

    def __init__(self, path: Path, columns: Sequence[str], size: int = 0, step: int = 0) -> None:
        self.path, self.columns, self.size = path, columns, size
        if size:
            found = path.read_bytes() if path.exists() else b""
            if (kept := _as_checkpointed(found, size, step)) is None:
                raise InputError(
                    f"{path} is not as its checkpoint recorded it: rows are missing or were "
                    "rewritten. Restore the file, or start again with --redo."
                )
            if found.startswith(kept):
                os.truncate(path, size)
            else:
                write_atomically(path, kept)
        elif path.exists():
            TABLE.check(path)
            os.truncate(path, 0)

    def append(self, rows: Iterable[Sequence[Cell]]) -> None:
        is_new = not self.size
        text = to_csv([self.columns, *rows] if is_new else rows)
        with self.path.open("ab") as file:
            self.size += file.write(text.encode())
        if is_new:
            sync_folder(self.path.parent)

    def sync(self) -> int:
        """Force the rows to disk, and return the size for a checkpoint to record."""
        if self.size:
            with self.path.open("ab") as file:
                os.fsync(file.fileno())
        return self.size


def _as_checkpointed(content: bytes, size: int, step: int) -> bytes | None:
    """The first `size` bytes as they were written; None unless they are the rows up to `step`."""
    # An editor may have added a BOM, changed the line ends, or dropped the last one.
    content = content.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")
    if len(content) == size - 1 and not content.endswith(b"\n"):
        content += b"\n"
    kept, later = content[:size], content[size:]
    if len(kept) < size or not kept.endswith(b"\n"):
        return None
    # Rows that changed in length can put another row's end at `size` by chance.
    before, after = _steps(kept)[-1:], _steps(later)[:1]
    fits = all(found <= step for found in before) and all(found > step for found in after)
    return kept if fits else None


def _steps(content: bytes) -> list[int]:
    """The step of each complete row."""
    return [int(step) for step in re.findall(rb"^(\d+),.*\n", content, re.MULTILINE)]
