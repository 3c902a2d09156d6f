"""Writing a run's four tables."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from repertoire.methods.base import Retrieval
from repertoire.runs.folder import RunFolder
from repertoire.runs.tables import (
    EVALUATION_COLUMNS,
    Cell,
    EvaluationRow,
    GrowingTable,
    MixingRow,
    RetrievalRow,
)


class Logs:
    def __init__(
        self, folder: RunFolder, statistics: Sequence[str], sizes: Mapping[str, int]
    ) -> None:
        self._events: Any = None
        self._statistics = "return", *statistics
        columns = {
            "evaluations": EVALUATION_COLUMNS,
            "retrieval": RetrievalRow._fields,
            "mixing": MixingRow._fields,
            "training": ("step", "task", *self._statistics),
        }
        self._tables = {
            name: GrowingTable(folder.path / f"{name}.csv", header, sizes.get(name, 0))
            for name, header in columns.items()
        }
        for name in ("evaluations", "retrieval", "training"):
            self._tables[name].append([])

    def mirror(self, folder: Path, step: int) -> None:
        """From now on write TensorBoard events too, replacing any after `step`."""
        from tensorboardX import SummaryWriter

        self._events = SummaryWriter(str(folder), purge_step=step + 1, flush_secs=5)

    def close(self) -> None:
        if self._events:
            self._events.close()

    def _plot(self, step: int, values: Mapping[str, Any]) -> None:
        for tag, value in values.items() if self._events else ():
            if isinstance(value, int | float | np.number):
                self._events.add_scalar(tag, value, step)

    def sync(self) -> dict[str, int]:
        return {name: table.sync() for name, table in self._tables.items()}

    def evaluation(self, row: EvaluationRow) -> None:
        self._tables["evaluations"].append([row])
        values = {"score": row.score, "return": row.mean_return}
        self._plot(row.step, {f"{name}/{row.task}": value for name, value in values.items()})

    def training(self, step: int, task: str, values: Mapping[str, Cell]) -> None:
        cells = (_brief(values.get(name)) for name in self._statistics)
        self._tables["training"].append([(step, task, *cells)])
        self._plot(step, {f"training/{name}": value for name, value in values.items()})

    def retrieval(self, step: int, task: str, retrieval: Retrieval, *, whole: bool) -> None:
        self._tables["retrieval"].append(
            (step, task, source, _brief(similarity), _brief(weight))
            for source, similarity, weight in zip(*retrieval, strict=True)
            if whole or weight > 0
        )

    def mixing(self, step: int, task: str, layers: Mapping[str, Mapping[str, float]]) -> None:
        rows = [
            (step, task, layer, source, _brief(weight))
            for layer, shares in layers.items()
            for source, weight in shares.items()
        ]
        if rows:
            self._tables["mixing"].append(rows)


def _brief(value: Cell) -> Cell:
    return float(f"{value:.6g}") if isinstance(value, float | np.floating) else value
