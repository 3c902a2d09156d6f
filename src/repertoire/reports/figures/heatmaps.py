"""Task-by-task matrices, and the retention matrix among them."""

import math
from collections import defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from repertoire.analysis.metrics import mean
from repertoire.analysis.results import Run
from repertoire.reports.figures.drawing import MUTED, Drawing, Image, Text
from repertoire.reports.figures.panels import WIDTH, label_room, short

Cells = Mapping[tuple[str, str], float]
"""Values by row and column. An absent one is left blank."""

# Darkness rises steadily, so the scale survives printing in grey. Blank is lighter than its start.
_RAMP = np.array([(226, 233, 242), (140, 186, 222), (42, 115, 184), (12, 38, 92)])


def retention(runs: Sequence[Run]) -> Drawing | None:
    names = [task.name for task in runs[0].tasks]

    def at_task_ends(run: Run) -> Cells:
        ends = {task.start + task.budget: task.name for task in run.tasks}
        scores = run.scores.items()
        return {(ends[step], task): score for (step, task), score in scores if step in ends}

    cells = average(map(at_task_ends, runs))
    return heatmaps({"Score": cells}, names, names, "After training", "Task evaluated")


def average(seeds: Iterable[Cells]) -> Cells:
    """Each cell's mean over the seeds that have it."""
    values = defaultdict(list)
    for cells in seeds:
        for key, value in cells.items():
            values[key].append(value)
    return {key: mean(found) for key, found in values.items()}


def heatmaps(
    maps: Mapping[str, Cells],
    rows: Sequence[str],
    columns: Sequence[str],
    down: str,
    across: str,
    stretched: Container[str] = (),
) -> Drawing | None:
    """Titled matrices with the same rows and columns, two abreast while that stays legible.

    Colours span 0 to 1, except that the `stretched` titles use their own range.
    """
    maps = {title: cells for title, cells in maps.items() if cells}
    if not maps:
        return None
    count = max(len(rows), len(columns))
    abreast = min(len(maps), 2 if count <= 40 else 1)
    beside, under = (label_room(names, 130, size=9) for names in (rows, columns))
    cell = min(30, max(16, 480 / count), (WIDTH / abreast - beside - 50) / count)
    width, height = cell * len(columns), cell * len(rows)
    across_one, down_one = beside + max(width, 260) + 50, height + under + 72
    drawing = Drawing(abreast * across_one, math.ceil(len(maps) / abreast) * down_one)
    every = math.ceil(10 / cell)
    for index, (title, cells) in enumerate(maps.items()):
        left, top = index % abreast * across_one + beside + 26, index // abreast * down_one + 34
        matrix = _matrix(cells, rows, columns)
        low, high = min(cells.values()), max(cells.values())
        if title not in stretched or low == high:
            low, high = min(0, low), max(1, high)
        drawing.add(Image((left, top), width, height, _colours((matrix - low) / (high - low))))
        _key(drawing, title, left, top - 16, max(width, 260), low, high)
        for row in range(0, len(rows), every):
            at = (left - 4, top + (row + 0.5) * cell)
            drawing.add(Text(at, rows[row], "end", 9, MUTED, beside))
        for column in range(0, len(columns), every):
            at = (left + (column + 0.5) * cell, top + height + 4)
            drawing.add(Text(at, columns[column], "end", 9, MUTED, under, upright=True))
        drawing.add(
            Text((left - beside - 17, top + height / 2), down, "middle", upright=True),
            Text((left + width / 2, top + height + under + 18), across, "middle"),
        )
    return drawing


def _matrix(cells: Cells, rows: Sequence[str], columns: Sequence[str]) -> NDArray[np.float64]:
    return np.array([[cells.get((row, column), np.nan) for column in columns] for row in rows])


def _colours(shares: NDArray[np.float64]) -> NDArray[np.uint8]:
    stops = np.linspace(0, 1, len(_RAMP))
    channels = np.stack([np.interp(shares, stops, channel) for channel in _RAMP.T], axis=-1)
    return np.nan_to_num(channels, nan=255).astype(np.uint8)


def _key(
    drawing: Drawing, title: str, left: float, y: float, width: float, low: float, high: float
) -> None:
    right = left + width
    drawing.add(
        Text((left, y), title, size=12, room=width - 110),
        Text((right - 76, y), short(low, 2), "end", 9, MUTED),
        Image((right - 72, y - 4), 60, 8, _colours(np.linspace(0, 1, 30)[None])),
        Text((right - 8, y), short(high, 2), "start", 9, MUTED),
    )
