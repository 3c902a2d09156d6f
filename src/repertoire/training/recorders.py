"""Listeners that write a run's events down: its tables, and TensorBoard's files."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from repertoire.events import EvaluationEvent, Event, IterationEvent, MixingEvent, RetrievalEvent
from repertoire.runs.folder import RunFolder
from repertoire.runs.tables import EVALUATION_COLUMNS, Cell, GrowingTable, MixingRow, RetrievalRow


class TableRecorder:
    def __init__(
        self,
        folder: RunFolder,
        statistics: Sequence[str],
        diagnostics: Sequence[str],
        sizes: Mapping[str, int],
        step: int,
    ) -> None:
        """Take the tables up at the `sizes` that `sync` gave at `step`, or start them."""
        self._statistics, self._diagnostics = statistics, diagnostics
        columns = {
            "evaluations": EVALUATION_COLUMNS,
            "live": EVALUATION_COLUMNS,
            "retrieval": RetrievalRow._fields,
            "mixing": MixingRow._fields,
            "training": ("step", "task", "return", *statistics),
            "diagnostics": ("step", "task", *diagnostics),
        }
        self._tables = {
            name: GrowingTable(folder.path / f"{name}.csv", header, sizes.get(name, 0), step)
            for name, header in columns.items()
        }
        for name in ("evaluations", "retrieval", "training"):
            self._tables[name].append([])

    def __call__(self, event: Event) -> None:
        match event:
            case EvaluationEvent():
                row = event.evaluated, event.score, event.mean_return
                self._append("live" if event.live else "evaluations", event, [row])
            case IterationEvent():
                values = event.mean_return, *map(event.statistics.get, self._statistics)
                self._append("training", event, [list(map(_brief, values))])
                cells = [_brief(event.statistics.get(name)) for name in self._diagnostics]
                self._append("diagnostics", event, [cells])
            case RetrievalEvent():
                rows = (
                    (source, _brief(event.similarities[source]), _brief(weight))
                    for source, weight in event.weights.items()
                )
                self._append("retrieval", event, rows)
            case MixingEvent():
                rows = (
                    (layer, source, _brief(share))
                    for layer, shares in event.shares.items()
                    for source, share in shares.items()
                )
                self._append("mixing", event, rows)

    def sync(self) -> dict[str, int]:
        return {name: table.sync() for name, table in self._tables.items()}

    def _append(self, table: str, event: Event, rows: Iterable[Sequence[Cell]]) -> None:
        self._tables[table].append((event.step, event.task, *row) for row in rows)


class TensorBoardRecorder:
    def __init__(self, folder: Path, step: int) -> None:
        """Write events to `folder`, replacing any after `step`."""
        from tensorboardX import SummaryWriter

        self._writer = SummaryWriter(str(folder), purge_step=step + 1, flush_secs=5)

    def __call__(self, event: Event) -> None:
        values: dict[str, Cell] = {}
        if isinstance(event, EvaluationEvent):
            prefix = "live-" if event.live else ""
            values[f"{prefix}score/{event.evaluated}"] = event.score
            values[f"{prefix}return/{event.evaluated}"] = event.mean_return
        elif isinstance(event, IterationEvent):
            named = {**event.statistics, "return": event.mean_return}
            values = {f"training/{name}": value for name, value in named.items()}
        for tag, value in values.items():
            if isinstance(value, int | float):
                self._writer.add_scalar(tag, value, event.step)

    def close(self) -> None:
        self._writer.close()


def _brief(value: Cell) -> Cell:
    return float(f"{value:.6g}") if isinstance(value, float) else value
