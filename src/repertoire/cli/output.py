"""Printing. What users wrote is never read as markup."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, cast

from rich.cells import cell_len

from repertoire.analysis.schema import Summary


def table(rows: Iterable[Sequence[Any]]) -> None:
    """Aligned columns that are never wrapped or cut, so that they can be copied and searched."""
    cells = [[_cell(value) for value in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        padded = (
            text + " " * (width - cell_len(text)) for text, width in zip(row, widths, strict=True)
        )
        print("  ".join(padded).rstrip())


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.3f}"
    if isinstance(value, int):
        return f"{value:,}"
    return "-" if value is None else str(value)


def notes(texts: Iterable[str | None]) -> None:
    for text in dict.fromkeys(filter(None, texts)):
        print(f"Note: {text}")


def summary(results: Mapping[str, Any]) -> None:
    from repertoire.reports.table import table_rows

    table(table_rows(cast(Summary, results)))
    notes([*results["advice"], *results["warnings"]])


def report_path(folder: Path) -> None:
    print(f"Report: {folder / 'report.html'}")
