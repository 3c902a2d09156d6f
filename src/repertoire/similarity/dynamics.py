"""A small predictive model of a task's transitions and rewards, to tell which task some steps fit.

Embeddings of where a policy goes follow its skill. How the state answers an action follows the
physics (as in Alegre et al. 2021).
"""

import math
from dataclasses import dataclass

import numpy as np

from repertoire.core.records import Record
from repertoire.similarity.base import Transitions

_MOST_FEATURES = 64
"""Wider states are projected to half as many random directions."""
_RIDGE = 1e-6
_LEAST_ERROR = 1e-3
"""In deviations of the predicted value, so that an exact fit does not drown all the others."""


@dataclass(frozen=True)
class Dynamics(Record):
    """A least-squares fit of a step's change of state, and its reward, on its state and action."""

    widths: tuple[int, int]
    """Of the states and the actions that it reads."""
    centre: np.ndarray
    weights: np.ndarray
    offset: np.ndarray
    errors: np.ndarray
    """The mean absolute error of each predicted value."""

    @classmethod
    def fit(cls, steps: Transitions) -> "Dynamics":
        causes, effects = _causes_and_effects(steps)
        centre, offset = causes.mean(axis=0), effects.mean(axis=0)
        spread = np.where((deviation := causes.std(axis=0)) > 0, deviation, 1)
        scaled = (causes - centre) / spread
        gram = scaled.T @ scaled + _RIDGE * len(scaled) * np.eye(len(centre))
        weights = np.linalg.solve(gram, scaled.T @ (effects - offset)) / spread[:, None]
        errors = np.abs(effects - offset - (causes - centre) @ weights).mean(axis=0)
        least = _LEAST_ERROR * np.where((deviation := effects.std(axis=0)) > 0, deviation, 1)
        return cls(_widths(steps), centre, weights, offset, np.maximum(errors, least))

    def log_likelihood(self, steps: Transitions) -> float:
        """The mean over `steps`, with Laplace errors; −∞ if they have other spaces."""
        if _widths(steps) != self.widths:
            return -math.inf
        causes, effects = _causes_and_effects(steps)
        errors = np.abs(effects - self.offset - (causes - self.centre) @ self.weights)
        return -float((errors.mean(axis=0) / self.errors + np.log(2 * self.errors)).sum())


def _widths(steps: Transitions) -> tuple[int, int]:
    return steps.states.shape[1], steps.actions.shape[1]


def _causes_and_effects(steps: Transitions) -> tuple[np.ndarray, np.ndarray]:
    assert steps.next_states is not None
    states = steps.states.astype(np.float64)
    changes = steps.next_states - states
    if (width := states.shape[1]) > _MOST_FEATURES:
        directions = np.random.default_rng(0).standard_normal((width, _MOST_FEATURES // 2))
        states, changes = states @ directions, changes @ directions
    return np.column_stack([states, steps.actions]), np.column_stack([changes, steps.rewards])
