"""Where a run's files are, and reading them."""

import csv
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from repertoire.core.errors import InputError
from repertoire.core.files import read_versioned_json, write_json
from repertoire.core.settings import validate
from repertoire.runs.record import FORMAT, RunRecord
from repertoire.runs.tables import (
    EVALUATION_COLUMNS,
    EvaluationRow,
    MixingRow,
    RetrievalRow,
    read_csv,
)

Row = TypeVar("Row")


def _optional(cell: str) -> float | None:
    return float(cell) if cell else None


_SCORED = int, str, str, _optional, float
"""How to read a row of a step, two names and two numbers, of which the first may be missing."""


def safe_name(text: str) -> str:
    """`text` as the name of one file or folder, with what could leave it percent-encoded."""
    return re.sub(r"^\.|[%/\\\x00-\x1f]", lambda found: f"%{ord(found[0]):02X}", text)


@dataclass(frozen=True)
class RunFolder:
    """`DIR/<method>/seed-<n>`."""

    path: Path

    @classmethod
    def of(cls, out: Path, label: str, seed: int) -> "RunFolder":
        return cls(out / safe_name(label) / f"seed-{seed}")

    @property
    def library(self) -> Path:
        return self.path / "library"

    @property
    def checkpoint(self) -> Path:
        return self.path / "checkpoint"

    @property
    def tensorboard(self) -> Path:
        return self.path / "tensorboard"

    @property
    def claim(self) -> Path:
        """The lock that a command holds while the run is its to train."""
        return self.path / ".claim"

    @property
    def tables(self) -> list[Path]:
        names = "evaluations", "retrieval", "mixing", "training", "diagnostics", "live"
        return [self.path / f"{name}.csv" for name in names]

    @property
    def started(self) -> bool:
        return (self.path / "run.json").exists()

    def record(self) -> RunRecord:
        path = self.path / "run.json"
        content = read_versioned_json(path, FORMAT)
        try:
            return validate(RunRecord, content)
        except InputError as error:
            raise InputError(f"{path} is damaged: {error}") from None

    def write_record(self, record: RunRecord) -> None:
        write_json(self.path / "run.json", record.model_dump(mode="json"))

    def evaluations(self) -> list[EvaluationRow]:
        return self._rows("evaluations.csv", EvaluationRow, EVALUATION_COLUMNS, _SCORED)

    @property
    def has_live_table(self) -> bool:
        return (self.path / "live.csv").exists()

    def live_evaluations(self) -> list[EvaluationRow]:
        """For a method with aids, the training task's evaluations with the policy in training."""
        return self._rows("live.csv", EvaluationRow, EVALUATION_COLUMNS, _SCORED)

    def training(self, table: str = "training") -> list[dict[str, str]]:
        """The cells of `training.csv` or `diagnostics.csv`, whose columns follow the learner."""
        try:
            return read_csv(self.path / f"{table}.csv", ("step", "task"))
        except (ValueError, csv.Error) as error:
            raise InputError(f"{self.path / table}.csv is damaged: {error}.") from None

    def retrievals(self) -> list[RetrievalRow]:
        return self._rows("retrieval.csv", RetrievalRow, RetrievalRow._fields, _SCORED)

    def mixing(self) -> list[MixingRow]:
        return self._rows("mixing.csv", MixingRow, MixingRow._fields, (int, str, str, str, float))

    def _rows(
        self,
        name: str,
        kind: Callable[..., Row],
        columns: Sequence[str],
        readers: Sequence[Callable[[str], object]],
    ) -> list[Row]:
        path = self.path / name
        try:
            return [
                kind(*(read(row[column]) for read, column in zip(readers, columns, strict=True)))
                for row in read_csv(path, columns)
            ]
        except InputError:
            raise
        except (ValueError, csv.Error) as error:
            raise InputError(f"{path} is damaged: {error}.") from None


def find_runs(out: Path) -> list[RunFolder]:
    """Every started run in an output folder, finished or not."""
    return [RunFolder(path.parent) for path in sorted(out.glob("*/seed-*/run.json"))]
