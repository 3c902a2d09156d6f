"""The most recent records, from which the meta-learner draws its batches."""

from collections import deque
from collections.abc import Iterator

import numpy as np

from repertoire.experience import checks
from repertoire.experience.record import ExperienceRecord


class ReplayBuffer:
    """The last `capacity` records, oldest first."""

    def __init__(self, capacity: int = 1000) -> None:
        self.capacity = checks.whole("capacity", capacity, least=1)
        self._records: deque[ExperienceRecord] = deque(maxlen=self.capacity)

    def __len__(self) -> int:
        return len(self._records)

    def __iter__(self) -> Iterator[ExperienceRecord]:
        return iter(self._records)

    def add(self, record: ExperienceRecord) -> None:
        self._records.append(checks.instance("record", record, ExperienceRecord))

    def sample(self, size: int, generator: np.random.Generator) -> list[ExperienceRecord]:
        """The whole buffer in order if it fits in `size`, else `size` draws with replacement."""
        size = checks.whole("size", size, least=1)
        if len(self) <= size:
            return list(self)
        return [self._records[index] for index in generator.integers(len(self), size=size)]
