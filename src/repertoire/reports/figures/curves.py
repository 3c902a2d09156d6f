"""Learning curves, over the curriculum and task by task."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import partial

from repertoire.analysis.metrics import mean
from repertoire.analysis.results import MethodRuns, Results, Run
from repertoire.reports.figures.drawing import BLUE, GREY, ORANGE, PALE_BLUE, Drawing, Point, Text
from repertoire.reports.figures.panels import WIDTH, Panel, label_room, legend, short, task_grid

MOST_CURVES_ABREAST = 60
"""Beyond this many tasks, each has room for only one point."""


def curriculum_curves(results: Results) -> Drawing:
    """A strip per method, so that twenty are as legible as two."""
    methods = results.methods
    room, height = label_room(methods), 110 if len(methods) <= 4 else 62
    end = max(sum(task.budget for task in method.runs[0].tasks) for method in methods.values())
    drawing = Drawing(WIDTH, len(methods) * height + 62)
    _legend(drawing, room + 30, "method", "its reference", methods.values())
    for row, (label, method) in enumerate(methods.items()):
        top, width = 30 + row * height, WIDTH - room - 50
        panel = Panel(drawing, room + 30, top, width, height - 16, xs=(0, end))
        drawing.add(Text((room + 4, top + panel.height / 2), label, "end", room=room))
        panel.y_label(0, "0")
        panel.y_label(1, "1")
        tasks, references = method.runs[0].tasks, _references(results, method)
        if len(tasks) > MOST_CURVES_ABREAST:
            panel.shade()
            _plot(panel, method, references, _task_means)
            continue
        for task in tasks[::2]:
            panel.shade((task.start, task.start + task.budget))
        for index in range(len(tasks)):
            _plot(panel, method, references, partial(_in_run, index))
    panel.x_axis("Environment steps", 10, rules=False)
    return drawing


def task_curves(results: Results, method: MethodRuns) -> Drawing:
    references = _references(results, method)
    names = [task.name for task in method.runs[0].tasks]
    panels = task_grid(names, above=22)
    for index, (name, panel) in enumerate(zip(names, panels, strict=True)):
        # Rescaling is linear, so labelling the axis is enough to show raw returns.
        low, high = results.rescaled.get(name, (0, 1))
        panel.y_label(0, short(low, 3))
        if high > low:
            panel.y_label(1, short(high, 3))
        _plot(panel, method, references, partial(_in_task, index))
    reference = method.record.reference if references else None
    _legend(panels[0].drawing, panels[0].left, method.record.label, reference, [method])
    return panels[0].drawing


def _references(results: Results, method: MethodRuns) -> list[Run]:
    paired = ((run, results.reference(run)) for run in method.finished or method.runs)
    return [found for run, found in paired if found and found.finished and found is not run]


def _in_run(index: int, run: Run) -> Iterable[Point]:
    task = run.tasks[index]
    return zip((task.start + step for step in task.steps), task.curve, strict=True)


def _in_task(index: int, run: Run) -> Iterable[Point]:
    task = run.tasks[index]
    return zip((step / task.budget for step in task.steps), task.curve, strict=True)


def _task_means(run: Run) -> Iterable[Point]:
    return [(task.start + task.budget / 2, mean(task.curve)) for task in run.tasks if task.curve]


def _plot(
    panel: Panel,
    method: MethodRuns,
    references: Sequence[Run],
    trace: Callable[[Run], Iterable[Point]],
) -> None:
    ours = _across_seeds(map(trace, method.finished))
    if len(method.finished) > 1 and len(ours) > 1:
        lower = [(x, min(scores)) for x, scores in reversed(ours)]
        panel.area([(x, max(scores)) for x, scores in ours] + lower, PALE_BLUE)
    panel.line([(x, mean(scores)) for x, scores in _across_seeds(map(trace, references))], GREY)
    for run in method.runs:
        if not run.finished:
            panel.line(trace(run), ORANGE, 1)
    panel.line([(x, mean(scores)) for x, scores in ours], BLUE)


def _across_seeds(traces: Iterable[Iterable[Point]]) -> list[tuple[float, list[float]]]:
    scores = defaultdict(list)
    for trace in traces:
        for x, score in trace:
            scores[x].append(score)
    return sorted(scores.items())


def _legend(
    drawing: Drawing, left: float, name: str, reference: str | None, methods: Iterable[MethodRuns]
) -> None:
    colours = {name: BLUE}
    for method in methods:
        if len(method.finished) > 1:
            colours["range over seeds"] = PALE_BLUE
        if reference and method.record.reference:
            colours[reference] = GREY
        if len(method.finished) < len(method.runs):
            colours["unfinished run"] = ORANGE
    legend(drawing, left, colours)
