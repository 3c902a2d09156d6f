"""Telling from the first steps of episodes whether chance decides what an action does."""

import zlib
from dataclasses import dataclass, field

import numpy as np

from repertoire.core.records import Record
from repertoire.tasks.lanes import Experience

_MOST_OPENINGS = 256


@dataclass
class Chance(Record):
    """Later steps would prove nothing, since an observation may hide what came before it."""

    openings: dict[str, int] = field(default_factory=dict)
    """Checksums: of an episode's first observation and action, and of what followed."""
    found: bool = False

    def shows_in(self, steps: Experience) -> bool:
        """Whether these steps, or earlier ones, had two outcomes of one opening."""
        for step, lane in np.argwhere(steps.ended[:-1]):
            first = step + 1, lane
            opening = str(_checksum(steps.features[first], steps.actions[first]))
            outcome = _checksum(steps.next_features[first])
            self.found |= self.openings.get(opening, outcome) != outcome
            if len(self.openings) < _MOST_OPENINGS:
                self.openings[opening] = outcome
        return self.found


def _checksum(*arrays: np.ndarray) -> int:
    return zlib.crc32(b"".join(array.tobytes() for array in arrays))
