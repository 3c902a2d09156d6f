"""A small predictive model of a task's transitions and rewards, to tell which task some steps fit.

Embeddings of where a policy goes follow its skill. How the state answers an action follows the
physics (as in Alegre et al. 2021).
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from repertoire.core.records import Record
from repertoire.similarity.base import Transitions
from repertoire.similarity.projection import narrowed

_RIDGE = 1e-6
_MOST_WEIGHT = 3
"""A value counts by how many factors of e a fit takes off its spread, up to this many."""


@dataclass(frozen=True)
class Dynamics(Record):
    """A least-squares fit of a step's change of state, and its reward, on its state and action."""

    widths: tuple[int, int]
    """Of the states and the actions that it reads."""
    centre: np.ndarray
    weights: np.ndarray
    offset: np.ndarray

    @classmethod
    def fit(cls, steps: Transitions) -> "Dynamics":
        causes, effects = _causes_and_effects(steps)
        centre, offset = causes.mean(axis=0), effects.mean(axis=0)
        spread = np.where((deviation := causes.std(axis=0)) > 0, deviation, 1)
        scaled = (causes - centre) / spread
        gram = scaled.T @ scaled + _RIDGE * len(scaled) * np.eye(len(centre))
        weights = np.linalg.solve(gram, scaled.T @ (effects - offset)) / spread[:, None]
        return cls(_widths(steps), centre, weights, offset)

    def errors(self, causes: np.ndarray, effects: np.ndarray) -> np.ndarray:
        """The mean absolute error of each predicted value."""
        return np.abs(effects - self.offset - (causes - self.centre) @ self.weights).mean(axis=0)


def misfits(models: Iterable[Dynamics | None], steps: Transitions) -> list[float]:
    """How much worse each model predicts `steps` than their own fit; ∞ if it reads other spaces.

    Values that no linear model predicts well say more about where the steps were than about the
    physics, so they count for little.
    """
    causes, effects = _causes_and_effects(steps)
    spread = np.abs(effects - effects.mean(axis=0)).mean(axis=0)
    least = np.where(spread > 0, spread, 1) / 1000
    own = Dynamics.fit(steps).errors(causes, effects) + least
    weights = np.log(np.clip(spread / own, 1, math.exp(_MOST_WEIGHT)))
    return [
        float(weights @ np.log((model.errors(causes, effects) + least) / own))
        if model and model.widths == _widths(steps)
        else math.inf
        for model in models
    ]


def _widths(steps: Transitions) -> tuple[int, int]:
    return steps.states.shape[1], steps.actions.shape[1]


def _causes_and_effects(steps: Transitions) -> tuple[np.ndarray, np.ndarray]:
    assert steps.next_states is not None
    states = narrowed(steps.states)
    changes = narrowed(steps.next_states) - states
    return np.column_stack([states, steps.actions]), np.column_stack([changes, steps.rewards])
