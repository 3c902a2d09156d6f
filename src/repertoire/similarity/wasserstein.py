"""Embeddings by optimal transport."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from repertoire.core.errors import TrainingError
from repertoire.core.settings import Count
from repertoire.similarity.base import Embedding, EmbeddingSettings, Parts, Transitions

_OPTIMAL = 1


class WassersteinSettings(EmbeddingSettings):
    references: Count = 50
    """How many reference points."""


class Wasserstein(Embedding):
    """Where the optimal plan to the rows moves each of some fixed points (Liu et al. 2025).

    With R references X₀, rows X and plan Γ, it is vec(R·ΓᵀX − X₀)/√R.
    """

    Settings = WassersteinSettings
    whole_transitions = False
    # The published runs smoothed the vector as it is.
    unit_length = False

    def draw(self, batch: Transitions, rng: np.random.Generator) -> Parts:
        return {"references": rng.random((self.settings.references, batch.matrix().shape[1]))}

    def embed(self, parts: Parts, batch: Transitions) -> np.ndarray:
        references = parts["references"]
        count = len(references)
        rows, masses = _merge_identical(batch.matrix())
        cost = (rows**2).sum(1)[:, None] - 2 * rows @ references.T + (references**2).sum(1)
        plan = _optimal_plan(masses, np.full(count, 1 / count), np.maximum(cost, 0))
        return (count * plan.T @ rows - references).ravel() / np.sqrt(count)


class WassersteinTransitions(Wasserstein):
    """The Wasserstein embedding of whole transitions."""

    whole_transitions = True
    unit_length = True


class SlicedSettings(EmbeddingSettings):
    directions: Count = 128
    quantiles: Count = 128


class SlicedWasserstein(Embedding):
    """The quantiles of the rows along random directions (Naderializadeh et al. 2021)."""

    Settings = SlicedSettings

    def draw(self, batch: Transitions, rng: np.random.Generator) -> Parts:
        directions = rng.normal(size=(batch.matrix().shape[1], self.settings.directions))
        return {"directions": directions / np.linalg.norm(directions, axis=0)}

    def embed(self, parts: Parts, batch: Transitions) -> np.ndarray:
        levels = np.linspace(0, 1, self.settings.quantiles)
        quantiles = np.quantile(batch.matrix() @ parts["directions"], levels, axis=0)
        return quantiles.T.ravel() / np.sqrt(quantiles.size)


def _merge_identical(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct rows and their shares. The embedding is the same, and the solve much smaller."""
    first: dict[bytes, int] = {}
    owners = [first.setdefault(row.tobytes(), number) for number, row in enumerate(rows)]
    distinct, counts = np.unique(owners, return_counts=True)
    return rows[distinct], counts / len(rows)


@functools.cache
def solver() -> Callable[..., Any]:
    # POT is slow to import, and some methods never need it.
    import ot

    return ot.emd


def _optimal_plan(sources: np.ndarray, targets: np.ndarray, cost: np.ndarray) -> np.ndarray:
    plan, log = solver()(sources, targets, cost, numItermax=10**8, log=True, center_dual=False)
    if log["result_code"] != _OPTIMAL:
        raise TrainingError(f"The transport solver failed: {log['warning']}")
    return plan
