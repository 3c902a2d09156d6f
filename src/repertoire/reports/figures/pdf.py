"""A drawing as a PDF file, through Matplotlib."""

import io

import matplotlib
from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Circle, Polygon

from repertoire.reports.figures.drawing import Area, Dot, Drawing, Image, Line, Text

_ALIGNMENTS = {"start": "left", "middle": "center", "end": "right"}


def to_pdf(drawing: Drawing) -> bytes:
    """One pixel of the drawing becomes one point of the page."""
    figure = Figure(figsize=(drawing.width / 72, drawing.height / 72))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, drawing.width), ylim=(drawing.height, 0))
    axes.set_axis_off()
    glyphs = font_manager.get_font(
        font_manager.findfont(font_manager.FontProperties())
    ).get_charmap()
    for order, shape in enumerate(drawing.shapes):
        match shape:
            case Line(points, colour, width):
                xs, ys = zip(*points, strict=True)
                axes.add_artist(Line2D(xs, ys, color=colour, linewidth=width, zorder=order))
            case Area(points, colour):
                axes.add_artist(Polygon(points, facecolor=colour, linewidth=0, zorder=order))
            case Dot(at, colour, radius):
                axes.add_artist(Circle(at, radius, facecolor=colour, linewidth=0, zorder=order))
            case Image((x, y), width, height, pixels):
                extent = (x, x + width, y + height, y)
                axes.imshow(
                    pixels, extent=extent, aspect="auto", interpolation="none", zorder=order
                )
            case Text():
                # Code points keep names apart, where a row of empty boxes would not.
                text = "".join(c if ord(c) in glyphs else f"<{ord(c):X}>" for c in shape.text)
                axes.text(
                    *shape.at,
                    shape._replace(text=text).shown,
                    horizontalalignment=_ALIGNMENTS[shape.anchor],
                    verticalalignment="center",
                    fontsize=shape.size,
                    color=shape.colour,
                    rotation=90 * shape.upright,
                    rotation_mode="anchor",
                    parse_math=False,
                    usetex=False,
                    zorder=order,
                )
    content = io.BytesIO()
    # Publishers refuse the default, Type 3 fonts.
    with matplotlib.rc_context({"pdf.fonttype": 42}):
        figure.savefig(content, format="pdf", metadata={"CreationDate": None})
    return content.getvalue()
