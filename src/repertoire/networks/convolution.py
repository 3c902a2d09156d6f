"""Convolutions whose kernels are (filters, fan-in) matrices, as every other layer's weights are.

Masks, packing and low-rank changes therefore apply to them unchanged.
"""

import functools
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
    xp, (_, side, stride), (seen, made) = values.__array_namespace__(), layer, shapes
    # Within a compiled loop on a CPU, XLA's own convolution trains over ten times as slowly.
    padded = xp.concat([values, values[:, : seen[2]] * 0], axis=1)
    pixels = xp.reshape(padded, (-1, seen[0] * seen[1] + 1, seen[2]))
    # No number is out of range, and JAX's usual check of that takes a sixth of the time.
    patches = xp.take(pixels, _patches(seen, made, side, stride), axis=1, mode="clip")
    result = xp.reshape(patches, (-1, kernel.shape[1])) @ kernel.T
    return xp.reshape(result if bias is None else result + bias, (-1, int(np.prod(made))))


@functools.cache
def _patches(seen: Shape, made: Shape, side: int, stride: int) -> np.ndarray:
    """The number of the pixel under each place of the kernel, at each of its positions.

    Beyond the edge it is that of one more pixel, which is black.
    """
    top, left, down, across = np.indices((*made[:2], side, side)).reshape(4, -1)
    row, column = top * stride + down, left * stride + across
    inside = (row < seen[0]) & (column < seen[1])
    return np.where(inside, row * seen[1] + column, seen[0] * seen[1])
