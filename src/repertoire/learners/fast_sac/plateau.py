"""Telling whether a policy has stopped gaining reward."""

from dataclasses import dataclass

import numpy as np

from repertoire.core.records import Record

_GAIN = 0.1
"""A window has gained if its mean reward beats the best earlier one's by this share of its size."""


@dataclass
class Plateau(Record):
    total: float = 0.0
    """The sum of the current window's `count` rewards."""
    count: int = 0
    best: float | None = None
    stalled: bool = False
    """Whether the last whole window gained nothing."""

    def observe(self, rewards: np.ndarray, window: int) -> None:
        self.total += float(rewards.sum())
        self.count += rewards.size
        if self.count < window:
            return
        mean, best = self.total / self.count, self.best
        self.stalled = best is not None and mean <= best + _GAIN * abs(best)
        self.total, self.count, self.best = 0.0, 0, mean if best is None else max(best, mean)
