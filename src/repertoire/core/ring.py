"""A first-in, first-out memory of rows."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from repertoire.core.records import Record


@dataclass
class Ring(Record):
    """The last `capacity` rows of some named columns. It takes memory only as it fills."""

    capacity: int
    columns: dict[str, np.ndarray] = field(default_factory=dict)
    added: int = 0

    def __len__(self) -> int:
        return min(self.added, self.capacity)

    def add(self, rows: Mapping[str, Any]) -> None:
        count = len(next(iter(rows.values())))
        kept = np.arange(count)[-self.capacity :]
        needed = min(self.added + count, self.capacity)
        for name, given in rows.items():
            values = np.asarray(given)
            column = self.columns.get(name, values[:0])
            if len(column) < needed or name not in self.columns:
                length = min(max(needed, 2 * len(column)), self.capacity)
                grown = np.zeros((length, *values.shape[1:]), values.dtype)
                grown[: len(column)] = column
                column = self.columns[name] = grown
            column[(self.added + kept) % self.capacity] = values[kept]
        self.added += count

    def take(self, index: np.ndarray) -> dict[str, np.ndarray]:
        """Rows by age, the oldest being 0."""
        slots = (self.added - len(self) + index) % self.capacity
        return {name: column[slots] for name, column in self.columns.items()}

    def rows(self) -> dict[str, np.ndarray]:
        return self.take(np.arange(len(self)))

    def sample(self, rng: np.random.Generator, shape: int | tuple[int, ...]) -> dict[str, Any]:
        """Rows drawn with replacement."""
        return self.take(rng.integers(len(self), size=shape))
