"""What the learner went through, and where an agent thought that its tasks changed."""

import itertools
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from repertoire.analysis.results import Run
from repertoire.analysis.segments import stretches
from repertoire.reports.figures.drawing import BLUE, GREEN, GREY, INK, ORANGE, Drawing, Text
from repertoire.reports.figures.panels import WIDTH, Panel, padded, short, task_grid
from repertoire.runs.tables import number

_MOST_POINTS = 120
_COLOURS = BLUE, ORANGE, GREEN, "#8a5fbf", "#b8405e", "#7a8a1f", GREY


def training_curves(run: Run) -> Drawing | None:
    """A panel for each number in the run's `training.csv` and `diagnostics.csv`."""
    series = defaultdict(list)
    for row in (*run.folder.training(), *run.folder.training("diagnostics")):
        step, _ = number(row.pop("step")), row.pop("task")
        for name, cell in row.items():
            if np.isfinite(point := (step, number(cell))).all():
                series[name.replace("_", " ")].append(point)
    if not series:
        return None
    end, panels = sum(task.budget for task in run.tasks), task_grid(list(series))
    for points, frame in zip(series.values(), panels, strict=True):
        means = [
            part.mean(axis=0) for part in np.array_split(points, min(len(points), _MOST_POINTS))
        ]
        values = [value for _, value in means]
        bounds = (0, end), padded(values, least=1e-9 + 1e-6 * abs(values[0]))
        panel = Panel(frame.drawing, frame.left, frame.top, frame.width, frame.height, *bounds)
        for value in {min(values), max(values)}:
            panel.y_label(value, short(value, 2))
        panel.line(map(tuple, means), BLUE, 1)
    return panels[0].drawing


def segments(runs: Sequence[Run]) -> Drawing | None:
    """A strip of the true tasks, and under it one of each seed's beliefs."""
    protocol = runs[0].record.protocol
    if protocol.boundaries != "hidden":
        return None
    truth = stretches(protocol.tasks)
    strips = {"True tasks": [(each.start, protocol.tasks[each.kind].name) for each in truth]}
    for run in runs:
        strips[f"Seed {run.record.seed}"] = [(s.step, s.task) for s in run.record.outcome.segments]
    drawing, end = Drawing(WIDTH, 30 * len(strips) + 44), truth[-1].end
    for row, (title, marks) in enumerate(strips.items()):
        panel = Panel(drawing, 80, 30 * row + 4, WIDTH - 100, 24, xs=(0, end))
        panel.y_label(0.5, title)
        colours = dict(zip(dict.fromkeys(name for _, name in marks), itertools.cycle(_COLOURS)))
        for (start, name), (stop, _) in itertools.pairwise([*marks, (end, "")]):
            panel.area([(start, 0), (stop, 0), (stop, 1), (start, 1)], colours[name])
            panel.line([(start, 0), (start, 1)], INK, 1)
            if (room := panel.at(stop, 0)[0] - panel.at(start, 0)[0] - 6) > 24:
                middle = panel.at((start + stop) / 2, 0.5)
                drawing.add(Text(middle, name, "middle", 10, "#ffffff", room))
    panel.x_axis("Environment steps", 10, rules=False)
    return drawing
