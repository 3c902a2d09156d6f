"""A memory of the rows with the highest keys. With random keys it is a uniform reservoir."""

from dataclasses import dataclass

import numpy as np

from repertoire.core.records import Record
from repertoire.core.ring import Ring
from repertoire.learners.model import Rows


@dataclass
class TopRows(Record):
    kept: Ring
    """It never wraps: once it is full, rows are replaced in place."""

    @classmethod
    def of(cls, capacity: int) -> "TopRows":
        return cls(Ring(capacity))

    def __len__(self) -> int:
        return len(self.kept)

    def offer(self, rows: Rows, keys: np.ndarray) -> None:
        offered, room = rows._asdict() | {"key": keys}, self.kept.capacity - len(self.kept)
        self.kept.add({name: column[:room] for name, column in offered.items()})
        if (extra := len(keys) - room) <= 0:
            return
        rivals = np.concatenate([self.kept.columns["key"], keys[room:]])
        loses = np.zeros(len(rivals), bool)
        loses[np.argpartition(rivals, extra - 1)[:extra]] = True
        slots, winners = np.flatnonzero(loses[:-extra]), room + np.flatnonzero(~loses[-extra:])
        for name, column in offered.items():
            self.kept.columns[name][slots] = column[winners]

    def sample(self, rng: np.random.Generator, count: int) -> Rows:
        rows = self.kept.sample(rng, count)
        return Rows(*(rows[name] for name in Rows._fields))
