"""A figure as a list of shapes, and its SVG.

A report holds thousands of small panels, and Matplotlib takes milliseconds over each. Writing SVG
directly also leaves text to the browser, which has fonts for every script.
"""

import base64
import io
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from html import escape
from typing import Literal, NamedTuple

import numpy as np
import PIL.Image
from numpy.typing import NDArray

Point = tuple[float, float]

INK, MUTED, RULE, PAPER = "#1c2430", "#626c7a", "#d5dae1", "#f5f6f8"
BLUE, PALE_BLUE, ORANGE, GREEN, GREY = "#1f66b3", "#c9dcf2", "#d9730d", "#1a9172", "#9aa3af"

_NOT_XML = re.compile(r"[\x00-\x1f\ufffe\uffff]")


class Line(NamedTuple):
    points: Sequence[Point]
    colour: str
    width: float = 1

    def svg(self) -> str:
        return (
            f'<path d="{_path(self.points)}" stroke="{self.colour}" stroke-width="{self.width}"/>'
        )


class Area(NamedTuple):
    points: Sequence[Point]
    colour: str

    def svg(self) -> str:
        return f'<path d="{_path(self.points)}" fill="{self.colour}"/>'


class Dot(NamedTuple):
    at: Point
    colour: str
    radius: float = 2

    def svg(self) -> str:
        x, y = self.at
        return f'<circle cx="{x:.1f}" cy="{y:.1f}" r="{self.radius}" fill="{self.colour}"/>'


class Text(NamedTuple):
    at: Point
    """The anchor, at half the height of the letters."""
    text: str
    anchor: Literal["start", "middle", "end"] = "start"
    size: int = 11
    colour: str = INK
    room: float = 1000
    """The width that longer text is shortened to."""
    upright: bool = False
    """Whether it reads from bottom to top."""

    @property
    def shown(self) -> str:
        """The text, less its middle if need be: task names tend to differ at their ends."""
        shown = text = _NOT_XML.sub(" ", self.text)
        kept = min(len(text), int(self.room / self.size)) + 1
        while text_width(shown, self.size) > self.room and kept > 1:
            kept -= 1
            shown = f"{text[:kept]}…{text[-kept:]}"
        return shown

    def svg(self) -> str:
        (x, y), shown = self.at, self.shown
        turn = f' transform="rotate(-90 {x:.0f} {y:.0f})"' if self.upright else ""
        tooltip = escape(_NOT_XML.sub(" ", self.text))
        return (
            f'<text x="{x:.0f}" y="{y + 0.35 * self.size:.0f}" text-anchor="{self.anchor}" '
            f'font-size="{self.size}" fill="{self.colour}"{turn}>{escape(shown)}'
            f"{'' if shown == self.text else f'<title>{tooltip}</title>'}</text>"
        )


class Image(NamedTuple):
    at: Point
    width: float
    height: float
    pixels: NDArray[np.uint8]
    """Shape (rows, columns, 3)."""

    def svg(self) -> str:
        # Some editors blur what they enlarge, so each cell is given several pixels.
        scale = max(1, 500 // max(self.pixels.shape))
        png = io.BytesIO()
        PIL.Image.fromarray(self.pixels.repeat(scale, 0).repeat(scale, 1)).save(png, "png")
        return (
            f'<image x="{self.at[0]:.1f}" y="{self.at[1]:.1f}" width="{self.width:.1f}" '
            f'height="{self.height:.1f}" preserveAspectRatio="none" '
            'style="image-rendering:pixelated" '
            f'href="data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"/>'
        )


@dataclass(frozen=True)
class Drawing:
    """Shapes from back to front, in pixels from the top left corner."""

    width: float
    height: float
    shapes: list[Line | Area | Dot | Text | Image] = field(default_factory=list)

    def add(self, *shapes: Line | Area | Dot | Text | Image) -> None:
        self.shapes.extend(shapes)

    def svg(self) -> str:
        width, height = round(self.width), round(self.height)
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
            f'viewBox="0 0 {width} {height}" fill="none" stroke-linejoin="round" '
            f'font-family="system-ui, sans-serif">{"".join(s.svg() for s in self.shapes)}</svg>'
        )


def text_width(text: str, size: float = 11) -> float:
    """A generous estimate, since the font is the reader's."""
    return size * sum(1 if unicodedata.east_asian_width(c) in "WF" else 0.6 for c in text)


def _path(points: Sequence[Point]) -> str:
    return "M" + " ".join(f"{x:.1f} {y:.1f}" for x, y in points)
