"""A uniform sample of all the rows that have ever been offered (Vitter 1985)."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from repertoire.core.records import Record
from repertoire.core.ring import Ring


@dataclass
class Sample(Record):
    kept: Ring
    """It never wraps: once it is full, rows are replaced in place."""
    offered: int = 0

    @classmethod
    def of(cls, capacity: int) -> "Sample":
        return cls(Ring(capacity))

    def __len__(self) -> int:
        return len(self.kept)

    def offer(
        self,
        count: int,
        rows: Callable[[np.ndarray], Mapping[str, np.ndarray]],
        rng: np.random.Generator,
    ) -> None:
        """Offer `count` rows. `rows` is asked for the columns of only those that are kept."""
        kept, seen = self.kept, self.offered + np.arange(count)
        slots = np.where(seen < kept.capacity, seen, rng.integers(seen + 1))
        chosen, room = np.flatnonzero(slots < kept.capacity), kept.capacity - len(kept)
        self.offered += count
        if not len(chosen):
            return
        columns = rows(chosen)
        kept.add({name: column[:room] for name, column in columns.items()})
        for name, column in columns.items():
            kept.columns[name][slots[chosen[room:]]] = column[room:]
