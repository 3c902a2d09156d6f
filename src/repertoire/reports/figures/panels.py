"""What figures are laid out from: panels with scales, grids of them, and legends."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from repertoire.reports.figures.drawing import (
    MUTED,
    PAPER,
    RULE,
    Area,
    Dot,
    Drawing,
    Line,
    Point,
    Text,
    text_width,
)

WIDTH = 1000
Range = tuple[float, float]


@dataclass(frozen=True)
class Panel:
    """A rectangle of a drawing, with the ranges of data that it spans."""

    drawing: Drawing
    left: float
    top: float
    width: float
    height: float
    xs: Range = (0, 1)
    ys: Range = (0, 1)

    @property
    def bottom(self) -> float:
        return self.top + self.height

    def at(self, x: float, y: float) -> Point:
        return (
            self.left + self.width * (x - self.xs[0]) / (self.xs[1] - self.xs[0]),
            self.bottom - self.height * (y - self.ys[0]) / (self.ys[1] - self.ys[0]),
        )

    def line(self, points: Iterable[Point], colour: str, width: float = 1.5) -> None:
        placed = [self.at(x, y) for x, y in points]
        if placed:
            self.drawing.add(Line(placed, colour, width) if placed[1:] else Dot(placed[0], colour))

    def area(self, points: Iterable[Point], colour: str) -> None:
        self.drawing.add(Area([self.at(x, y) for x, y in points], colour))

    def shade(self, xs: Range | None = None) -> None:
        (start, end), (low, high) = xs or self.xs, self.ys
        self.area([(start, low), (end, low), (end, high), (start, high)], PAPER)

    def x_axis(self, title: str, count: int = 5, *, rules: bool = True) -> None:
        for tick in ticks(self.xs, count):
            x = self.at(tick, 0)[0]
            mark = [(x, self.top if rules else self.bottom), (x, self.bottom + 4)]
            label = Text((x, self.bottom + 13), short(tick), "middle", 10, MUTED)
            self.drawing.add(Line(mark, RULE), label)
        self.drawing.add(Text((self.left + self.width / 2, self.bottom + 31), title, "middle"))

    def y_axis(self, title: str) -> None:
        for tick in ticks(self.ys, 5):
            self.line([(self.xs[0], tick), (self.xs[1], tick)], RULE, 1)
            self.y_label(tick, short(tick))
        middle = (self.left - 50, self.top + self.height / 2)
        self.drawing.add(Text(middle, title, "middle", upright=True))

    def y_label(self, y: float, text: str) -> None:
        self.drawing.add(Text((self.left - 4, self.at(0, y)[1]), text, "end", 9, MUTED))


def task_grid(names: Sequence[str], *, above: float = 0, below: float = 0) -> list[Panel]:
    """A titled panel per task, on one drawing, with room `above` the grid and `below` each."""
    wanted = max(map(text_width, names)) + 36
    rows = math.ceil(len(names) / min(7, max(4, WIDTH // wanted)))
    columns = max(4, math.ceil(len(names) / rows))
    width, height = WIDTH / columns, 94 + below
    drawing = Drawing(WIDTH, above + rows * height)
    panels = []
    for index, name in enumerate(names):
        row, column = divmod(index, columns)
        panel = Panel(drawing, column * width + 32, above + row * height + 22, width - 36, 62)
        panel.shade()
        drawing.add(Text((panel.left, panel.top - 10), name, room=panel.width))
        panels.append(panel)
    return panels


def legend(drawing: Drawing, left: float, colours: Mapping[str, str]) -> None:
    """A row of named lines along the top."""
    for name, colour in colours.items():
        label = Text((left + 22, 10), name, room=260)
        drawing.add(Line([(left, 10), (left + 16, 10)], colour, 3), label)
        left += text_width(label.shown) + 40


def label_room(names: Iterable[str], most: float = 230, size: int = 11) -> float:
    return min(most, max(text_width(name, size) for name in names))


def padded(values: Sequence[float], least: float = 0.1) -> Range:
    """A range a little wider than the values, and at least `least` wide."""
    low, high = min(values), max(values)
    margin = max(0.07 * (high - low), (least - (high - low)) / 2)
    return low - margin, high + margin


def ticks(bounds: Range, count: int) -> list[float]:
    """About `count` round numbers within the bounds."""
    low, high = bounds
    rough = (high - low) / count
    unit = 10 ** math.floor(math.log10(rough))
    step = min((factor * unit for factor in (1, 2, 5, 10)), key=lambda s: abs(math.log(s / rough)))
    return [index * step for index in range(math.ceil(low / step), math.floor(high / step) + 1)]


def short(value: float, digits: int = 4) -> str:
    for suffix, unit in (("G", 1e9), ("M", 1e6), ("k", 1e3)):
        if abs(value) >= unit:
            return f"{value / unit:.{digits}g}{suffix}"
    return f"{value:z.{digits}g}"
