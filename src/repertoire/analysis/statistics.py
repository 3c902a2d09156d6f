"""Intervals and tests over seeds."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

BOOTSTRAP_DRAWS = 10_000
MOST_EXACT_PAIRS = 40
"""Beyond this, even half of the sign patterns are too many to list."""
SAMPLED_PATTERNS = 100_000
FEWEST_SIGNIFICANT_PAIRS = 6
"""With n pairs the sign-flip test cannot go below 2 / 2ⁿ, which must be under 0.05."""


class Comparison(NamedTuple):
    difference: float
    ci95: tuple[float, float] | None
    p: float
    exact: bool


def mean_or_none(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return float(np.mean(known)) if known else None


def bootstrap_interval(values: Sequence[float]) -> tuple[float, float] | None:
    """The 95% percentile bootstrap interval of the mean; None for fewer than two values."""
    if len(values) < 2:
        return None
    draws = np.random.default_rng(0).choice(values, (BOOTSTRAP_DRAWS, len(values)))
    low, high = np.percentile(draws.mean(axis=1), [2.5, 97.5])
    return float(low), float(high)


def sign_flip_test(differences: Sequence[float]) -> tuple[float, bool]:
    """The two-sided p-value of paired differences, and whether it is exact rather than sampled."""
    # A zero doubles the extreme patterns and all patterns alike.
    values = np.array([difference for difference in differences if difference])
    # The slack keeps ties, the observed pattern among them, from being lost to rounding.
    threshold = abs(values.sum()) - 1e-12 * np.abs(values).sum()
    if threshold <= 0:
        return 1.0, True
    if len(values) > MOST_EXACT_PAIRS:
        random = np.random.default_rng(0)
        sums = sum(random.choice([-value, value], SAMPLED_PATTERNS) for value in values)
        return (int((np.abs(sums) >= threshold).sum()) + 1) / (SAMPLED_PATTERNS + 1), False
    # Meet in the middle: for each sum of one half, count the other's sums that reach the threshold.
    left, right = (_signed_sums(half) for half in np.array_split(values, 2))
    reaching = int((len(right) - np.searchsorted(right, threshold - left)).sum())
    return 2 * reaching / 2 ** len(values), True


def _signed_sums(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """The sum under every pattern of signs, in ascending order."""
    sums = np.zeros(1)
    for value in values:
        sums = np.concatenate([sums - value, sums + value])
    return np.sort(sums)


def compare(ours: Sequence[float], theirs: Sequence[float]) -> Comparison:
    """Ours minus theirs, paired by position: the mean, its bootstrap interval and the test."""
    differences = [our - their for our, their in zip(ours, theirs, strict=True)]
    interval = bootstrap_interval(differences)
    return Comparison(float(np.mean(differences)), interval, *sign_flip_test(differences))
