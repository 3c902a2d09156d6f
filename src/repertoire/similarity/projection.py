"""A small fixed projection, which models of a task read in place of wide observations."""

import functools

import numpy as np

_MOST_FEATURES = 64


def narrowed(features: np.ndarray, most: int = _MOST_FEATURES) -> np.ndarray:
    """(rows, width) as float64. More than `most` are projected to half as many directions."""
    if (width := features.shape[1]) <= most:
        return features.astype(np.float64)
    return (features @ _directions(width, most // 2)).astype(np.float64)


@functools.lru_cache(maxsize=8)
def _directions(width: int, count: int) -> np.ndarray:
    # NumPy promises that `RandomState` gives the same numbers in every version.
    return (np.random.RandomState(0).randn(width, count) / np.sqrt(width)).astype(np.float32)
