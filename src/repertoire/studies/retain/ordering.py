"""Which tasks hurt which, and the order that this suggests.

`gaps[i, j]` is task i's performance alone less its performance when trained with j.
"""

import itertools
from collections.abc import Sequence

import numpy as np

EXACT_LIMIT = 16


def interference(gaps: np.ndarray, alone: np.ndarray) -> np.ndarray:
    """The gaps as shares of the performance alone; NaN where there is next to none."""
    return gaps / np.where(alone < 1e-3, np.nan, alone)[:, None]


def asymmetry(gaps: np.ndarray) -> tuple[float, float]:
    """The mean difference within a pair, and the share of pairs whose signs are opposite."""
    upper = np.triu_indices(len(gaps), 1)
    forth, back = gaps[upper], gaps.T[upper]
    return float(np.abs(forth - back).mean()), float(np.mean(forth * back < 0))


def cost(gaps: np.ndarray, order: Sequence[int]) -> float:
    """How much tasks are hurt by those before them: roughly minus the Transfer Efficiency."""
    ordered = gaps[np.ix_(order, order)]
    return float(
        (np.tril(ordered, -1).sum(axis=1)[1:] / np.arange(1, len(order))).sum() / len(gaps)
    )


def best_order(gaps: np.ndarray, alone: np.ndarray) -> list[int]:
    """The cheapest order. Past `EXACT_LIMIT` tasks, a local best reached from easy-to-hard."""
    if len(gaps) <= EXACT_LIMIT:
        return _exact(gaps)
    order = np.argsort(-alone, kind="stable").tolist()
    while True:
        pairs = itertools.combinations(range(len(order)), 2)
        best = min((_swapped(order, *pair) for pair in pairs), key=lambda o: cost(gaps, o))
        if cost(gaps, best) >= cost(gaps, order) - 1e-12:
            return order
        order = best


def _swapped(order: list[int], first: int, second: int) -> list[int]:
    swapped = order.copy()
    swapped[first], swapped[second] = order[second], order[first]
    return swapped


def _exact(gaps: np.ndarray) -> list[int]:
    """A task's term depends only on the set before it, so recurse over sets, written as bits."""
    count = len(gaps)
    bits = 1 << np.arange(count)
    members = (np.arange(1 << count)[:, None] & bits) > 0
    terms = members @ gaps.T / np.maximum(members.sum(axis=1, keepdims=True), 1)
    to_go = np.zeros(1 << count)

    def options(done: int) -> np.ndarray:
        return np.where(members[done], np.inf, terms[done] + to_go[done | bits])

    for done in reversed(range((1 << count) - 1)):
        to_go[done] = options(done).min()
    order: list[int] = []
    while len(order) < count:
        done = int(bits[order].sum())
        order.append(int(np.argmax(options(done) <= to_go[done] + 1e-12)))
    return order
