"""A reward for reaching rarely seen observations, by hashed counts (after Tang et al. 2017)."""

from dataclasses import dataclass, field

import numpy as np

from repertoire.core.records import Record
from repertoire.tasks.adapter import Adapter
from repertoire.tasks.lanes import Experience

_SLOTS = 2**16
_DIRECTIONS = 6
"""Continuous features are projected to so few, or no two observations would share a cell."""
_CELL = 0.5
"""The width of a cell, in deviations of a random policy's observations."""


@dataclass
class Novelty(Record):
    projection: np.ndarray
    """(inputs, directions)"""
    multipliers: np.ndarray
    """Turn a row of whole numbers into a slot."""
    visits: np.ndarray
    episodes: list[list[int]] = field(default_factory=list)
    """Per lane, the slots that its episode has been in."""

    @classmethod
    def of(cls, adapter: Adapter, rng: np.random.Generator) -> "Novelty":
        size = adapter.observations.size
        projection = rng.standard_normal((size, min(size, _DIRECTIONS))) / np.sqrt(size)
        return cls(projection, rng.integers(2**62, size=size), np.zeros(_SLOTS, np.int32))

    def slots(self, features: np.ndarray, adapter: Adapter) -> np.ndarray:
        """Observations of whole numbers are told apart exactly, and others by their cell."""
        rows = features.reshape(-1, features.shape[-1])
        cells = rows.astype(np.int64)
        if (cells != rows).any():
            cells = np.floor(adapter.scaling(rows) @ self.projection / _CELL).astype(np.int64)
        hashes = cells @ self.multipliers[: cells.shape[1]]
        return ((hashes >> 32) % _SLOTS).reshape(features.shape[:-1])

    def __call__(self, experience: Experience, adapter: Adapter) -> np.ndarray:
        """1/√visits for an episode's first step into a slot. Paying again would reward loops."""
        slots, ended = self.slots(experience.next_features, adapter), experience.ended
        first = np.zeros(slots.shape, bool)
        earlier, self.episodes = self.episodes or [[]] * slots.shape[1], []
        for lane, seen in enumerate(map(set, earlier)):
            for step, slot in enumerate(slots[:, lane].tolist()):
                first[step, lane] = slot not in seen
                seen.add(slot)
                if ended[step, lane]:
                    seen.clear()
            self.episodes.append(sorted(seen))
        np.add.at(self.visits, slots[first], 1)
        return first / np.sqrt(np.maximum(self.visits[slots], 1))
