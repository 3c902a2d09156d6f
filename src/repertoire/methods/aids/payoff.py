"""Telling from training experience whether a task's reward has been found."""

import math
from dataclasses import dataclass

import numpy as np

from repertoire.core.records import Record
from repertoire.tasks.lanes import Experience


@dataclass
class Payoff(Record):
    """An episode has paid if its return beats the task's lowest, whatever the rewards' sign."""

    lowest: float = math.inf
    rate: float = 0.0
    """The share of the latest episodes that paid."""
    since: int = 0
    """Iterations since the first that paid, that one included."""
    rewardless: int = 0
    """Iterations in a row with a constant reward and no paying episode."""

    def observe(self, experience: Experience) -> None:
        returns = experience.returns[experience.completed]
        if len(returns):
            self.lowest = min(self.lowest, float(returns.min()))
            self.rate = float(np.mean(returns > self.lowest))
        self.since += bool(self.since or self.rate)
        self.rewardless = 0 if self.rate or np.ptp(experience.rewards) else self.rewardless + 1
