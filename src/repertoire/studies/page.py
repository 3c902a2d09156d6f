"""What the pages of `retain`, `transfer` and `sweep` are made of."""

from collections.abc import Sequence
from typing import NamedTuple

from repertoire.reports.figures.drawing import Drawing
from repertoire.reports.figures.panels import WIDTH, Panel, padded
from repertoire.reports.page import template
from repertoire.reports.table import UNDEFINED

Rows = list[list[str]]


class Section(NamedTuple):
    title: str
    note: str
    rows: Rows | None = None
    drawing: Drawing | None = None


def number(value: float | None, form: str = "z.3f") -> str:
    return UNDEFINED if value is None else format(value, form)


def plot(xs: Sequence[float], ys: Sequence[float], across: str, up: str) -> Panel:
    panel = Panel(Drawing(WIDTH, 380), 70, 30, 620, 300, padded(xs), padded(ys))
    panel.x_axis(across)
    panel.y_axis(up)
    return panel


def study_page(
    title: str, finding: str, sections: Sequence[Section], warnings: Sequence[str] = ()
) -> str:
    return template("study.html").render(
        title=title, finding=finding, warnings=warnings, sections=sections
    )
