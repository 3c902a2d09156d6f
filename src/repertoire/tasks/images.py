"""Finding the image in an observation, and laying its pixels out as a convolution reads them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from gymnasium import Space, spaces

from repertoire.core.errors import InputError
from repertoire.core.records import Record
from repertoire.tasks.observations import Field, ObservationLayout

WHITE = 255
"""The brightest pixel in a network's input."""
_LEAST_SIDE, _LEAST_GREY_SIDE = 5, 16
"""Smaller arrays, with channels or without, are taken for tables of numbers."""
_CATEGORIES = 12
"""A small image whose whole numbers are all smaller is a grid of categories, as MiniGrid's is."""

Convolution = tuple[int, int, int]
"""Filters, the side of the kernel, and the stride."""


@dataclass(frozen=True)
class Encoder(Record):
    """The image with which a library's inputs start, and the convolutions that read it."""

    height: int
    width: int
    channels: int
    layers: tuple[Convolution, ...]
    compact: bool
    """Whether inputs are 8-bit. They are unless they hold fractions too."""

    @property
    def size(self) -> int:
        return self.height * self.width * self.channels

    @property
    def shapes(self) -> list[tuple[int, int, int]]:
        """The image's, and then each layer's. Edges are padded so that every pixel is read."""
        shapes = [(self.height, self.width, self.channels)]
        for filters, side, stride in self.layers:
            height, width = (max(-(-(n - side) // stride), 0) + 1 for n in shapes[-1][:2])
            shapes.append((height, width, filters))
        return shapes


def usual_layers(side: int) -> tuple[Convolution, ...]:
    """For large images those of Mnih et al. 2013, and for grids one small kernel."""
    if side >= 36:
        return (16, 8, 4), (32, 4, 2)
    return ((16, 4, 2), (32, 3, 2)) if side >= 16 else ((32, 3, 1),)


class Gather(NamedTuple):
    """How features become pixels. Each array has an entry per pixel, unless it says otherwise."""

    source: np.ndarray
    category: np.ndarray | None
    gain: np.ndarray
    """Zero in the channels that the task lacks."""
    low: np.float32
    others: np.ndarray
    """The numbers of the features that are not in the image."""

    def pixels(self, features: Any) -> Any:
        xp = features.__array_namespace__()
        values = xp.astype(xp.take(features, self.source, axis=1), np.float32)
        if self.category is not None:
            values = xp.astype(xp.equal(values, self.category), np.float32)
        return (values - self.low if self.low else values) * self.gain


@dataclass(frozen=True)
class Picture(Record):
    """The field of one task's observation that is an image."""

    field: int
    rows_axis: int
    """The columns' axis follows it. All the others, and the frames, become channels."""
    low: float
    high: float
    categories: int = 0
    """If it is a grid of categories, each channel becomes so many one-hot channels."""

    @classmethod
    def find(
        cls, layout: ObservationLayout, space: Space[Any], seen: np.ndarray | None = None
    ) -> "Picture | None":
        """The largest image among the fields. `seen` is (rows, features) from a random policy.

        Without it, a small image that may as well be a grid of categories is passed over.
        """
        images = {n: f for n, f in enumerate(layout.fields) if _rows_axis(f) is not None}
        for number in sorted(images, key=lambda n: -images[n].size):
            field = images[number]
            box, axis = field.pick(space), _rows_axis(field)
            assert axis is not None
            if isinstance(box, spaces.MultiBinary):
                return cls(number, axis, 0, 1)
            if not box.is_bounded() or box.low.min() == box.high.max():
                continue
            low, high = float(box.low.min()), float(box.high.max())
            is_whole = np.issubdtype(field.dtype, np.integer) and low == 0
            brightest = high if seen is None else layout.split(seen)[number].max()
            is_small = min(field.shape[axis : axis + 2]) < _LEAST_GREY_SIDE
            if is_whole and is_small and high > 1 and 1 <= brightest < _CATEGORIES:
                return cls(number, axis, 0, 1, _CATEGORIES)
            if seen is not None or not (is_whole and is_small and high > 1):
                return cls(number, axis, low, high)
        return None

    def shape(self, layout: ObservationLayout) -> tuple[int, int, int]:
        height, width, channels = self._positions(layout).shape
        return height, width, channels * max(self.categories, 1)

    def other_features(self, layout: ObservationLayout) -> int:
        return layout.size - layout.frames * layout.fields[self.field].size

    def is_compact(self, layout: ObservationLayout) -> bool:
        """Whether its features are all whole numbers that 8 bits hold."""
        is_whole = not np.issubdtype(layout.fields[self.field].dtype, np.floating)
        return is_whole and 0 <= self.low <= self.high <= WHITE and len(layout.fields) == 1

    def gather(self, layout: ObservationLayout, channels: int) -> Gather:
        """For an input with so many channels."""
        positions, levels = self._positions(layout), max(self.categories, 1)
        source, channel = positions.repeat(levels, axis=-1), np.arange(channels)
        own, pixels = source.shape[-1], math.prod(source.shape[:2])
        gain = WHITE / (self.high - self.low)
        gain = math.floor(gain) if self.is_compact(layout) else gain
        return Gather(
            source[..., channel % own].ravel(),
            np.tile(channel % levels, pixels).astype(np.float32) if self.categories else None,
            np.tile((channel < own) * gain, pixels).astype(np.float32),
            np.float32(self.low),
            np.setdiff1d(np.arange(layout.size), positions),
        )

    def _positions(self, layout: ObservationLayout) -> np.ndarray:
        """(height, width, channels): the number of each pixel's feature."""
        frames = layout.split(np.arange(layout.size)[None])[self.field :: len(layout.fields)]
        stacked = np.reshape(frames, (layout.frames, *layout.fields[self.field].shape))
        moved = np.moveaxis(stacked, (self.rows_axis + 1, self.rows_axis + 2), (0, 1))
        return moved.reshape(*moved.shape[:2], -1)


def _rows_axis(field: Field) -> int | None:
    """The first of the two neighbouring axes that look most like an image's sides."""
    shape = field.shape
    if field.categories or not 2 <= len(shape) <= 4:
        return None
    pairs = range(len(shape) - 1)
    axis = max(
        pairs, key=lambda n: (shape[n] == shape[n + 1] >= _LEAST_SIDE, min(shape[n : n + 2]))
    )
    least = _LEAST_GREY_SIDE if len(shape) == 2 else _LEAST_SIDE
    return axis if min(shape[axis : axis + 2]) >= least else None


def encoder_for(
    images: Sequence[tuple[Picture, ObservationLayout]], layers: Sequence[Convolution] | None
) -> Encoder:
    """The least that holds every task's image. Without `layers`, it has the usual ones."""
    shapes = [picture.shape(layout) for picture, layout in images]
    if len(sides := {shape[:2] for shape in shapes}) > 1:
        listed = " and ".join(f"{height}×{width}" for height, width in sorted(sides))
        raise InputError(f"One encoder cannot read images of {listed}. Resize them with a wrapper.")
    height, width = shapes[0][:2]
    return Encoder(
        height,
        width,
        max(shape[2] for shape in shapes),
        tuple(layers or usual_layers(min(height, width))),
        compact=all(picture.is_compact(layout) for picture, layout in images),
    )
