"""Figures that set the methods' means and intervals side by side."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from repertoire.analysis.schema import Estimate, MethodEntry, Metric
from repertoire.reports.figures.drawing import BLUE, GREY, PALE_BLUE, Dot, Drawing, Line, Text
from repertoire.reports.figures.panels import WIDTH, Panel, label_room, padded
from repertoire.reports.table import Column

Entries = Mapping[str, MethodEntry]
"""A summary's `methods`."""

_ROW = 22


class _Spread(NamedTuple):
    mean: float
    bounds: Sequence[float]
    """The ends of the interval; empty for one seed."""

    @classmethod
    def of(cls, value: Estimate) -> "_Spread | None":
        return None if value["mean"] is None else cls(value["mean"], value["ci95"] or ())


def _axis(spreads: Iterable[_Spread]) -> tuple[float, float]:
    values = [0.0]
    for spread in spreads:
        values += [spread.mean, *spread.bounds]
    return padded(values)


def seed_dots(methods: Entries, columns: Sequence[Column]) -> Drawing | None:
    """A panel per metric and a row per method: every seed, the mean and its interval."""
    columns = [column for column in columns if _seed_values(methods, column.key)]
    if not columns:
        return None
    room, rows = label_room(methods), len(methods)
    drawing = Drawing(WIDTH, rows * _ROW + 46)
    width = (WIDTH - room) / len(columns)
    for row, label in enumerate(methods):
        drawing.add(Text((room + 4, 4 + (row + 0.5) * _ROW), label, "end", room=room))
    for index, column in enumerate(columns):
        values = _seed_values(methods, column.key)
        xs = padded(values, least=0.1 * max(1, *map(abs, values)))
        left = room + 18 + index * width
        panel = Panel(drawing, left, 4, width - 32, rows * _ROW, xs, (rows - 0.5, -0.5))
        panel.shade()
        panel.x_axis(column.title, 4)
        for row, entry in enumerate(methods.values()):
            value = entry[column.key]
            panel.line([(bound, row) for bound in value["ci95"] or ()], BLUE, 2)
            for seed in value["per_seed"].values():
                if seed is not None:
                    drawing.add(Dot(panel.at(seed, row + 0.28), GREY, 1.6))
            if value["mean"] is not None:
                drawing.add(Dot(panel.at(value["mean"], row), BLUE, 3.5))
    return drawing


def transfer_against_forgetting(methods: Entries) -> Drawing | None:
    """Labels stand in a column, tied to their points, because methods often coincide."""
    points = {}
    for label, entry in methods.items():
        fgt, fwt = _Spread.of(entry["fgt"]), _Spread.of(entry["fwt"])
        if fgt and fwt:
            points[label] = fgt, fwt
    if not points:
        return None
    xs = _axis(fgt for fgt, _ in points.values())
    ys = _axis(fwt for _, fwt in points.values())
    spacing, room = 16, label_room(points, 300)
    height = max(260, 22 * len(points))
    drawing = Drawing(710 + room, height + 52)
    panel = Panel(drawing, 64, 10, 580, height, xs, ys)
    panel.x_axis("Forgetting (FGT)", 7)
    panel.y_axis("Forward transfer (FWT)")

    level, dots = float(panel.top - spacing), []
    for rank, label in enumerate(sorted(points, key=lambda label: -points[label][1].mean)):
        fgt, fwt = points[label]
        at = panel.at(fgt.mean, fwt.mean)
        lowest = panel.bottom - spacing * (len(points) - 1 - rank)
        level = min(max(at[1], level + spacing), lowest)
        leader = Line([at, (650, at[1]), (694, level)], GREY, 0.5)
        drawing.add(leader, Text((700, level), label, room=room))
        panel.line([(bound, fwt.mean) for bound in fgt.bounds], PALE_BLUE, 3)
        panel.line([(fgt.mean, bound) for bound in fwt.bounds], PALE_BLUE, 3)
        dots.append(Dot(at, BLUE, 4))
    drawing.add(*dots)
    return drawing


def _seed_values(methods: Entries, key: Metric) -> list[float]:
    values = (value for entry in methods.values() for value in entry[key]["per_seed"].values())
    return [value for value in values if value is not None]
