"""Embeddings made of simple statistics."""

import numpy as np

from repertoire.core.settings import Count, Positive
from repertoire.similarity.base import Embedding, EmbeddingSettings, Parts, Transitions


class Frechet(Embedding):
    """Each column's mean and deviation (after Heusel et al. 2017).

    The distance between two is the 2-Wasserstein distance between their diagonal Gaussians.
    """

    def embed(self, parts: Parts, batch: Transitions) -> np.ndarray:
        rows = batch.matrix()
        return np.concatenate([rows.mean(axis=0), rows.std(axis=0)])


class FisherSettings(EmbeddingSettings):
    width: Count = 64
    ridge: Positive = 1.0


class Fisher(Embedding):
    """How much each unit of a frozen random probe matters to predicting what happens next.

    After Task2Vec (Achille et al. 2019): the root mean square gradient of a unit's weights.
    """

    Settings = FisherSettings

    def draw(self, batch: Transitions, rng: np.random.Generator) -> Parts:
        inputs, width = batch.states.shape[1] + batch.actions.shape[1], self.settings.width
        first, second = (rng.normal(size=(n, width)) / np.sqrt(n) for n in (inputs, width))
        return {"first": first, "second": second}

    def embed(self, parts: Parts, batch: Transitions) -> np.ndarray:
        inputs, outcomes = np.split(batch.matrix(), [len(parts["first"])], axis=1)
        first = np.tanh(inputs @ parts["first"])
        second = np.tanh(first @ parts["second"])
        gram = second.T @ second + self.settings.ridge * np.eye(second.shape[1])
        readout = np.linalg.solve(gram, second.T @ outcomes)
        # A row's gradient for a layer is the outer product of its input and its error.
        second_error = 2 * (second @ readout - outcomes) @ readout.T * (1 - second**2)
        first_error = second_error @ parts["second"].T * (1 - first**2)
        layers = (inputs, first_error), (first, second_error)
        squares = [np.mean(given**2, axis=1) @ error**2 / len(given) for given, error in layers]
        return np.sqrt(np.concatenate(squares))
