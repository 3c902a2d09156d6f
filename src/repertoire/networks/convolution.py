"""Convolutions whose kernels are (filters, fan-in) matrices, as every other layer's weights are.

Masks, packing and low-rank changes therefore apply to them unchanged.
"""

import functools
import sys
from typing import Any

import numpy as np

from repertoire.tasks.images import WHITE, Convolution, Encoder

Shape = tuple[int, int, int]


def kernel_shapes(encoder: Encoder) -> dict[str, tuple[int, int]]:
    layers = enumerate(zip(encoder.layers, encoder.shapes, strict=False))
    return {
        f"conv{n}": (filters, side * side * seen[2]) for n, ((filters, side, _), seen) in layers
    }


def encoded_size(encoder: Encoder, inputs: int) -> int:
    """How many values follow the convolutions, those that are not pixels included."""
    return int(np.prod(encoder.shapes[-1])) + inputs - encoder.size


def split_image(encoder: Encoder, inputs: Any) -> tuple[Any, Any]:
    """The pixels from 0 to 1, and the other inputs."""
    inputs = inputs.astype(np.float32)
    return inputs[:, : encoder.size] * np.float32(1 / WHITE), inputs[:, encoder.size :]


def convolve(values: Any, kernel: Any, bias: Any, layer: Convolution, shapes: list[Shape]) -> Any:
    """Flat (rows, height × width × channels) images, from the first of `shapes` to the second."""
    xp, (filters, side, stride), (seen, made) = values.__array_namespace__(), layer, shapes
    if xp is sys.modules.get("jax.numpy"):
        # Under JAX, the gradient of gathering patches is many times slower than this.
        from jax import lax

        padding = [(0, (made[axis] - 1) * stride + side - seen[axis]) for axis in (0, 1)]
        result = lax.conv_general_dilated(
            values.reshape(-1, *seen),
            kernel.T.reshape(side, side, seen[2], filters),
            (stride, stride),
            padding,
            dimension_numbers=("NHWC", "HWIO", "NHWC"),
        )
    else:
        pixels = xp.reshape(
            xp.concat([values, values[:, : seen[2]] * 0], axis=1), (-1, *_rows(seen))
        )
        patches = xp.take(pixels, _patches(seen, made, side, stride), axis=1)
        result = xp.reshape(patches, (-1, kernel.shape[1])) @ kernel.T
    return xp.reshape(result if bias is None else result + bias, (-1, int(np.prod(made))))


def _rows(seen: Shape) -> tuple[int, int]:
    """A row for each pixel, and a last one of zeros for what lies beyond the edge."""
    return seen[0] * seen[1] + 1, seen[2]


@functools.cache
def _patches(seen: Shape, made: Shape, side: int, stride: int) -> np.ndarray:
    """The number of the pixel under each place of the kernel, at each of its positions."""
    top, left, down, across = np.indices((*made[:2], side, side)).reshape(4, -1)
    row, column = top * stride + down, left * stride + across
    inside = (row < seen[0]) & (column < seen[1])
    return np.where(inside, row * seen[1] + column, seen[0] * seen[1])
