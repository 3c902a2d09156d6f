"""Figures of which earlier policies each task drew on."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from repertoire.analysis.results import Run, TaskResult
from repertoire.reports.figures.drawing import BLUE, GREEN, MUTED, ORANGE, RULE, Dot, Drawing, Text
from repertoire.reports.figures.heatmaps import Cells, average, heatmaps
from repertoire.reports.figures.panels import Panel, task_grid
from repertoire.runs.tables import RetrievalRow

Retrievals = Mapping[str, Mapping[int, Sequence[RetrievalRow]]]
"""One run's rows, by task and step."""

_MOMENTS = np.linspace(0, 1, 51)
"""The shares of a task's budget at which its weights are drawn."""
_SOURCE_COLOURS = (BLUE, ORANGE, GREEN)


def read_retrievals(run: Run) -> Retrievals:
    grouped: dict[str, dict[int, list[RetrievalRow]]] = defaultdict(lambda: defaultdict(list))
    for row in run.folder.retrievals():
        grouped[row.task][row.step].append(row)
    return dict(grouped)


def reuse_map(tasks: Sequence[TaskResult], seeds: Sequence[Retrievals]) -> Drawing | None:
    """Weights and similarities at each task's last retrieval."""
    lasts = [[row for steps in seed.values() for row in steps[max(steps)]] for seed in seeds]
    weights = _mean_weights([{(r.task, r.source): r.weight for r in rows} for rows in lasts])
    similarities = average(
        {(row.task, row.source): row.similarity for row in rows if row.similarity is not None}
        for rows in lasts
    )
    # Similarities often crowd near 1, and retrieval heeds only their differences.
    maps = {"Weight": weights, "Similarity": similarities}
    return _source_maps(maps, tasks, stretched=["Similarity"])


def mixing_by_layer(runs: Sequence[Run]) -> Drawing | None:
    """Weights at each task's last evaluation. Layers that mix alike share a matrix."""
    layers: dict[str, list[dict[tuple[str, str], float]]] = defaultdict(lambda: [{} for _ in runs])
    for index, run in enumerate(runs):
        rows = run.folder.mixing()
        last = {row.task: row.step for row in rows}
        for row in rows:
            if row.step == last[row.task]:
                layers[row.layer][index][row.task, row.source] = row.weight
    alike = defaultdict(list)
    for layer, seeds in layers.items():
        alike[frozenset(_mean_weights(seeds).items())].append(layer)
    maps: dict[str, Cells] = {
        "Every layer" if len(names) == len(layers) > 1 else ", ".join(names): dict(cells)
        for cells, names in alike.items()
    }
    return _source_maps(maps, runs[0].tasks)


def retrieval_history(tasks: Sequence[TaskResult], seeds: Sequence[Retrievals]) -> Drawing | None:
    """A panel per task that stacks its sources' weights over its budget."""
    tasks = [task for task in tasks if any(task.name in seed for seed in seeds)]
    if not tasks:
        return None
    panels = task_grid([task.name for task in tasks], below=11 * len(_SOURCE_COLOURS))
    for task, panel in zip(tasks, panels, strict=True):
        _stack(panel, _weights_over_time(task, seeds))
    return panels[0].drawing


def _mean_weights(seeds: Sequence[Cells]) -> Cells:
    """A source that a seed does not list for a task has no weight there."""
    keys = {key for cells in seeds for key in cells}
    return average({key: cells.get(key, 0) for key in keys} for cells in seeds)


def _source_maps(
    maps: Mapping[str, Cells], tasks: Iterable[TaskResult], stretched: Sequence[str] = ()
) -> Drawing | None:
    names = [task.name for task in tasks]
    inherited = {source for cells in maps.values() for _, source in cells}.difference(names)
    return heatmaps(
        maps, names, [*sorted(inherited), *names], "Task in training", "Source", stretched
    )


def _weights_over_time(
    task: TaskResult, seeds: Sequence[Retrievals]
) -> dict[str, NDArray[np.float64]]:
    """Each source's mean weight at `_MOMENTS`. A retrieval holds until the next."""
    weights: dict[str, NDArray[np.float64]] = defaultdict(lambda: np.zeros(len(_MOMENTS)))
    for seed in seeds:
        by_step = seed.get(task.name, {})
        steps = sorted(by_step)
        for index, moment in enumerate((task.start + _MOMENTS * task.budget).tolist()):
            if made := bisect_right(steps, moment):
                for row in by_step[steps[made - 1]]:
                    if row.weight > 0:
                        weights[row.source][index] += row.weight / len(seeds)
    return weights


def _stack(panel: Panel, weights: Mapping[str, NDArray[np.float64]]) -> None:
    ranked = sorted(weights, key=lambda source: -weights[source].sum())
    tops = np.cumsum([weights[source] for source in ranked], axis=0)
    named = list(enumerate(zip(ranked, _SOURCE_COLOURS, strict=False)))
    layers = [(tops[rank], colour) for rank, (_, colour) in named]
    if len(ranked) > len(named):
        layers.append((tops[-1], RULE))
    # Each layer reaches down to zero, and the next one drawn covers its lower part.
    for top, colour in reversed(layers):
        panel.area([(0, 0), *zip(_MOMENTS.tolist(), top.tolist(), strict=True), (1, 0)], colour)
    for rank, (source, colour) in named:
        y = panel.bottom + 9 + 11 * rank
        label = Text((panel.left + 10, y), source, "start", 9, MUTED, panel.width - 10)
        panel.drawing.add(Dot((panel.left + 3, y), colour, 3), label)
    panel.y_label(0, "0")
    panel.y_label(1, "1")
