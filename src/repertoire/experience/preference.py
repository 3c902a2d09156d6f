"""A Bradley-Terry model: a linear score learned from pairwise preferences."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from repertoire.core.errors import InputError, unknown
from repertoire.experience import checks
from repertoire.experience.checks import Array, Features

_TARGETS = {"left": 1.0, "right": 0.0, "tie": 0.5}
_MAX_STEPS = 100
_MAX_HALVINGS = 50
_GRADIENT_TOLERANCE = 1e-10


@dataclass(frozen=True)
class PreferencePair:
    """Two feature vectors of one dimension, and which of them is preferred."""

    left: Sequence[float]
    right: Sequence[float]
    label: Literal["left", "right", "tie"]

    def __post_init__(self) -> None:
        object.__setattr__(self, "left", checks.vector("left", self.left))
        object.__setattr__(self, "right", checks.vector("right", self.right, len(self.left)))
        if checks.instance("label", self.label, str) not in _TARGETS:
            raise unknown("label", self.label, _TARGETS)


@dataclass(frozen=True)
class FitReport:
    """The mean log-loss on all pairs, and the accuracy on non-ties (None if all are ties)."""

    log_loss: float
    accuracy: float | None


class PreferenceModel:
    """score(x) = w·x, and P(left wins) = sigmoid(w·(left − right)).

    `l2` must be above 0: without it, pairs that never disagree send w to infinity.
    """

    def __init__(self, l2: float = 1e-3) -> None:
        self.l2 = checks.positive("l2", l2)
        self._weights: Array | None = None

    @property
    def fitted(self) -> bool:
        return self._weights is not None

    @property
    def weights(self) -> Array:
        """A copy of w, of shape (dim,)."""
        if self._weights is None:
            raise RuntimeError("The preference model is not fitted. Call fit first.")
        return self._weights.copy()

    @checks.no_overflow()
    def fit(self, pairs: Iterable[PreferencePair]) -> FitReport:
        """Minimise the summed cross-entropy + (l2/2)|w|², forgetting any earlier fit."""
        pairs = checks.instances("pairs", pairs, PreferencePair)
        if not pairs:
            raise InputError("pairs must hold at least one pair.")
        if len(dims := {len(pair.left) for pair in pairs}) > 1:
            raise InputError(f"pairs must have one dimension, not {sorted(dims)}.")
        differences = np.array([np.subtract(pair.left, pair.right) for pair in pairs])
        targets = np.array([_TARGETS[pair.label] for pair in pairs])
        self._weights = _minimise(differences, targets, self.l2)
        return _assess(differences @ self._weights, targets)

    @checks.no_overflow()
    def score(self, features: Features) -> float:
        weights = self.weights
        return float(weights @ np.array(checks.vector("features", features, len(weights))))

    def probability(self, left: Features, right: Features) -> float:
        """The probability that `left` is preferred to `right`."""
        return float(_sigmoid(np.array(self.score(left) - self.score(right))))


def _sigmoid(margins: Array) -> Array:
    return np.exp(-np.logaddexp(0, -margins))


def _cross_entropy(margins: Array, targets: Array) -> Array:
    return targets * np.logaddexp(0, -margins) + (1 - targets) * np.logaddexp(0, margins)


def _minimise(differences: Array, targets: Array, l2: float) -> Array:
    """Damped Newton steps from 0. `differences` has shape (pairs, dim), `targets` (pairs,)."""

    def objective(weights: Array) -> float:
        return _cross_entropy(differences @ weights, targets).sum() + l2 / 2 * weights @ weights

    pairs, dim = differences.shape
    weights = np.zeros(dim)
    for _ in range(_MAX_STEPS):
        wins = _sigmoid(differences @ weights)
        gradient = differences.T @ (wins - targets) + l2 * weights
        if np.abs(gradient).sum() / pairs < _GRADIENT_TOLERANCE:
            break
        hessian = (differences.T * (wins * (1 - wins))) @ differences + l2 * np.eye(dim)
        step = _solve(hessian, gradient)
        current = objective(weights)
        trials = (weights - step / 2**halvings for halvings in range(_MAX_HALVINGS))
        better = next((trial for trial in trials if objective(trial) < current), None)
        if better is None:
            break  # What is left to gain is below rounding error.
        weights = better
    return weights


def _solve(hessian: Array, gradient: Array) -> Array:
    # Large collinear features round l2 away and leave the Hessian singular, hence least squares.
    # Scaling it to a unit diagonal keeps that from ignoring the small features.
    scale = np.sqrt(hessian.diagonal())
    return np.linalg.lstsq(hessian / np.outer(scale, scale), gradient / scale)[0] / scale


def _assess(margins: Array, targets: Array) -> FitReport:
    sides = np.sign(targets - _TARGETS["tie"])
    correct = (np.sign(margins) == sides)[sides != 0]
    return FitReport(
        log_loss=float(_cross_entropy(margins, targets).mean()),
        accuracy=float(correct.mean()) if correct.size else None,
    )
