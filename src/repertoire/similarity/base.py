"""The interface of a task embedding: a batch of transitions in, a vector out."""

import abc
from typing import Any, ClassVar, NamedTuple

import numpy as np

from repertoire.core.settings import Settings, Whole

Parts = dict[str, Any]
"""What an embedding draws once and keeps for a library's life, as arrays."""


class Transitions(NamedTuple):
    """One row per step."""

    states: np.ndarray
    """(rows, features)"""
    actions: np.ndarray
    """(rows, size); one-hot if discrete."""
    rewards: np.ndarray
    """(rows,)"""
    next_states: np.ndarray | None = None
    terminated: np.ndarray | None = None

    def standardised(self) -> "Transitions":
        """With states shifted and scaled by one mean and one deviation over all their entries."""
        states = np.asarray(self.states, np.float64)
        mean, deviation = states.mean(), max(states.std(), 1e-8)
        following = None if self.next_states is None else (self.next_states - mean) / deviation
        return self._replace(states=(states - mean) / deviation, next_states=following)

    def matrix(self) -> np.ndarray:
        """The fields that are present, side by side."""
        return np.column_stack([column for column in self if column is not None])


class EmbeddingSettings(Settings):
    seed: Whole = 98
    """Seeds the embedding's random parts, which are the same in every run."""


class Embedding(abc.ABC):
    """Subclass it and write `embed`. Calling an instance embeds one batch of NumPy arrays."""

    Settings: ClassVar[type[EmbeddingSettings]] = EmbeddingSettings
    whole_transitions: ClassVar[bool] = True
    """Whether it reads `next_states` and `terminated`."""
    window: ClassVar[int] = 1
    """A batch is made of runs of this many consecutive steps."""
    unit_length: ClassVar[bool] = True
    """Whether its vector is scaled to length 1 before smoothing."""

    def __init__(self, **settings: Any) -> None:
        self.settings: Any = self.Settings(**settings)

    def __call__(self, batch: Transitions) -> np.ndarray:
        batch = self.prepare(batch)
        return self.embed(self.new_parts(batch), batch)

    def prepare(self, batch: Transitions) -> Transitions:
        if not self.whole_transitions:
            batch = Transitions(*batch[:3])
        elif batch.next_states is None or batch.terminated is None:
            raise ValueError(f"{type(self).__name__} needs next_states and terminated.")
        for name, column in batch._asdict().items():
            if column is not None and not np.isfinite(column).all():
                raise ValueError(f"Cannot embed {name} that are not finite.")
        return batch.standardised()

    def new_parts(self, batch: Transitions) -> Parts:
        return self.draw(batch, np.random.default_rng(self.settings.seed))

    def draw(self, batch: Transitions, rng: np.random.Generator) -> Parts:
        """The random parts. `batch` is given only for its widths."""
        return {}

    def learn(self, parts: Parts, batch: Transitions) -> Parts:
        """The parts after training on a batch, before that batch is embedded."""
        return parts

    @abc.abstractmethod
    def embed(self, parts: Parts, batch: Transitions) -> np.ndarray:
        """The vector for a batch whose states are already standardised."""
