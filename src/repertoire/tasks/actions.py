"""Between a network's actions and an environment's own.

A network's discrete action is one choice, from 0, for each of the action's entries. Its continuous
action is a number from −1 to 1 for each entry.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from repertoire.core.errors import InputError
from repertoire.core.records import Record
from repertoire.tasks.observations import categories_of

NetworkAction = np.ndarray | list[float]


@dataclass(frozen=True)
class ActionLayout(Record):
    shape: tuple[int, ...]
    dtype: str
    low: np.ndarray
    """(entries,)"""
    high: np.ndarray
    """(entries,), inclusive."""
    discrete: bool

    @classmethod
    def of(cls, space: Space[Any]) -> "ActionLayout":
        shape, dtype = tuple(map(int, space.shape or ())), str(space.dtype)
        if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
            counts, starts = map(np.array, categories_of(space))
            return cls(shape, dtype, starts, starts + counts - 1, discrete=True)
        if not isinstance(space, spaces.Box) or not np.issubdtype(space.dtype, np.floating):
            raise InputError(
                f"actions may be Discrete, MultiDiscrete or a Box of floats, not {space}"
            )
        if not space.is_bounded():
            raise InputError(f"continuous actions need finite bounds, which {space} lacks")
        low, high = (bound.ravel().astype(np.float64) for bound in (space.low, space.high))
        return cls(shape, dtype, low, high, discrete=False)

    @property
    def entries(self) -> int:
        return math.prod(self.shape)

    @property
    def choices(self) -> np.ndarray:
        """Per discrete entry, how many values it takes."""
        return self.high - self.low + 1

    def decode(self, action: NetworkAction) -> Any:
        """The environment's action for a network's, which may be padded or out of range."""
        if self.discrete and not self.shape:
            return int(self.low.item() + action[0])
        action = action[: len(self.low)]
        if self.discrete:
            return (self.low + action).astype(self.dtype).reshape(self.shape)
        share = (np.clip(action, -1, 1, dtype=np.float64) + 1) / 2
        # This form is exact at both ends.
        value = np.clip((1 - share) * self.low + share * self.high, self.low, self.high)
        return value.astype(self.dtype).reshape(self.shape)

    def encode(self, actions: np.ndarray) -> np.ndarray:
        """(rows, entries) network actions without padding: one-hot if discrete, else clipped."""
        if not self.discrete:
            return np.clip(actions[:, : self.entries], -1, 1)
        entries = enumerate(self.choices)
        return np.column_stack([np.eye(count)[actions[:, entry]] for entry, count in entries])

    def sample(self, rng: np.random.Generator) -> np.ndarray:
        """A uniformly random network action."""
        return rng.integers(self.choices) if self.discrete else rng.uniform(-1, 1, self.entries)
