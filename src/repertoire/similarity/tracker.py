"""The running embedding of the task being learned."""

from dataclasses import dataclass

import numpy as np

from repertoire.core.records import Record
from repertoire.core.ring import Ring
from repertoire.similarity.base import Embedding, Parts, Transitions
from repertoire.similarity.retrieval import normalise


def smooth(running: np.ndarray | None, new: np.ndarray, keep: float) -> np.ndarray:
    """Equation 5: a moving average, kept at length 1."""
    mixed = new if running is None else keep * running + (1 - keep) * new
    return normalise(mixed).astype(np.float32)


@dataclass
class Tracker(Record):
    recent: Ring
    parts: Parts | None
    vector: np.ndarray | None = None
    """None until there has been enough experience to embed."""

    def add(self, transitions: Transitions) -> None:
        """Remember rows that are ordered by step, and within a step by lane."""
        self.recent.add({n: rows for n, rows in transitions._asdict().items() if rows is not None})

    def refresh(
        self, embedding: Embedding, samples: int, lanes: int, keep: float, rng: np.random.Generator
    ) -> None:
        """Embed `samples` recent rows, drawn with replacement, if there are that many."""
        offsets = lanes * np.arange(embedding.window)
        if len(self.recent) < max(samples, offsets[-1] + 1):
            return
        windows = max(samples // embedding.window, 1)
        starts = rng.integers(len(self.recent) - offsets[-1], size=(windows, 1))
        batch = embedding.prepare(Transitions(**self.recent.take((starts + offsets).ravel())))
        parts = embedding.new_parts(batch) if self.parts is None else self.parts
        self.parts = embedding.learn(parts, batch)
        new = np.ravel(embedding.embed(self.parts, batch))
        self.vector = smooth(self.vector, normalise(new) if embedding.unit_length else new, keep)
