"""Choosing priors by similarity (Nath et al. 2026, Equations 6 to 8)."""

import numpy as np
from numpy.typing import ArrayLike

_LEAST_DEVIATION = 1e-3


def normalise(vectors: ArrayLike) -> np.ndarray:
    """Scale to length 1 along the last axis. A zero vector stays zero."""
    vectors = np.asarray(vectors)
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


def cosines(embedding: ArrayLike, others: ArrayLike) -> np.ndarray:
    """The cosine of a (size,) embedding with each of (tasks, size) others."""
    return alignments(embedding, normalise(others))


def alignments(embedding: ArrayLike, directions: np.ndarray) -> np.ndarray:
    """The cosines with others that already have length 1."""
    return np.clip(directions @ normalise(embedding), -1, 1).astype(np.float64)


def sparsemax(values: ArrayLike) -> np.ndarray:
    """The nearest probability vector to `values` (Martins and Astudillo 2016)."""
    shifted = np.asarray(values, np.float64) - np.max(np.asarray(values))
    falling = np.sort(shifted)[::-1]
    thresholds = (np.cumsum(falling) - 1) / np.arange(1, len(falling) + 1)
    return np.maximum(shifted - thresholds.max(), 0)


def retrieve(similarities: ArrayLike, temperature: float = 1.0) -> np.ndarray:
    """Each task's weight as a prior: sparsemax of the standardised similarities."""
    values = np.asarray(similarities, np.float64)
    standardised = (values - values.mean()) / max(float(values.std()), _LEAST_DEVIATION)
    return sparsemax(standardised / temperature)
