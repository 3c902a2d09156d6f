"""A forecast for physics: a linear model in each of a few cells of the state space.

Contacts and limits make dynamics smooth only piece by piece. Each cell also knows how large its
errors usually are, and how far a step lies outside what it was fitted to.
"""

import dataclasses
import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from repertoire.recognition.evidence import Evidence
from repertoire.recognition.forecast import AbstractForecast, Verdict

_COARSE, _FINE = (32, 10), (96, 5)
"""The most cells, and the fewest rows for each weight. Telling Hoppers apart takes fine cells, but
those that are fitted during training must hold for a policy that has since changed."""
_RIDGE = 1e-3
_LEAST_ERROR = 1e-3
"""Of a value's spread. It keeps the likelihood of an exactly linear value finite."""
_TOLERATED_ERROR = 0.03
"""Of a value's spread. A smaller error is never a contradiction."""
_SURE = 5
"""Nor is one within so many times the error that the cell's worst tenth of steps exceed."""
_SURE_LEVERAGE, _MOST_LEVERAGE = 0.25, 1.0
"""Beyond the first a cell is not sure of a step, and beyond the second it has seen none like it."""
_AS_EXPECTED, _UNFAMILIAR = -0.25, 0.5
"""Doubts, beside that of a contradiction."""
_USUAL_SHARE, _MOST_GRADED = 0.09, 2.0
"""Each doubling of a step's median error beyond this share of the greatest is a doubt, up to 2."""
_MANY_VALUES = 11
"""The median of fewer errors wavers more, so a small observation is allowed a greater share."""
_FEW_STARTS = 32
_OUTSIDE = 10
"""Nats against a task for each feature that is far outside its range."""
_TAILS = 3
"""The degrees of freedom of the errors' Student distribution."""
_WINDOW, _ALARM = 32, 26
"""A change shows as so many contradictions within so many steps."""


@dataclass(frozen=True)
class Regression(AbstractForecast):
    """Every array starts with an axis of tasks, so that one call can judge for a whole library."""

    centre: np.ndarray
    spread: np.ndarray
    """With `centre`, it standardises the causes."""
    low: np.ndarray
    high: np.ndarray
    """With `low`, the range of the states that it saw, widened by its own width or more."""
    cells: np.ndarray
    """(tasks, cells, states): their centres."""
    weights: np.ndarray
    """(tasks, cells, causes + 1, effects)"""
    uncertainty: np.ndarray
    """(tasks, cells, causes + 1, causes + 1): the inverse of the cell's Gram matrix."""
    usual_error: np.ndarray
    """(tasks, cells, effects)"""
    greatest_error: np.ndarray
    usual_share: np.ndarray
    """(tasks, 1): a step's median error is seldom more than this share of the greatest."""

    @classmethod
    def fit(cls, steps: Evidence, *, calibrated: bool = False) -> "Regression":
        """The steps are `calibrated` if they cover what the stored policy meets.

        A fit to training steps alone is often somewhat wrong there, and must not doubt for that.
        """
        causes, effects, width = steps.causes, steps.effects, steps.effects.shape[1] - 1
        centre, spread, states = causes.mean(axis=0), _spread(causes), causes[:, :width]
        inputs = _with_constant((causes - centre) / spread)
        most, rows_per_weight = _FINE if calibrated else _COARSE
        least = rows_per_weight * inputs.shape[1]
        count = min(max(len(inputs) // least, 1), most)
        cells = _cluster(inputs[:, :width], count)
        distances = _distances(inputs[:, :width], cells)
        nearest, fits = distances.argmin(axis=1), []
        for cell in range(count):
            # A cell with too few rows borrows the nearest ones.
            rows = np.union1d(np.flatnonzero(nearest == cell), distances[:, cell].argsort()[:least])
            fits.append(_fit_cell(inputs[rows], effects[rows]))
        weights, uncertainty, usual, large = map(np.stack, zip(*fits, strict=True))
        # A few episodes show little of where others may start.
        widths = 1 + _FEW_STARTS / (steps.is_first.sum() + 1)
        size, margin = _spread(effects), widths * np.ptp(states, axis=0) + 1e-3 * spread[:width]
        usual, large = usual + _LEAST_ERROR * size, _SURE * large + _TOLERATED_ERROR * size
        bounds = states.min(axis=0) - margin, states.max(axis=0) + margin
        share = _USUAL_SHARE * np.sqrt(max(_MANY_VALUES / width, 1)) if calibrated else np.inf
        by_cell = cells, weights, uncertainty, usual, large
        return cls(*(a[None] for a in (centre, spread, *bounds, *by_cell, np.full(1, share))))

    @classmethod
    def joined(cls, forecasts: Sequence["Regression"]) -> "Regression":
        most = max(each.cells.shape[1] for each in forecasts)

        def padded(array: np.ndarray) -> np.ndarray:
            # Repeating cells gives every task's arrays one shape, and changes no answer.
            return array[:, np.arange(most) % array.shape[1]] if array.ndim > 2 else array

        names = [field.name for field in dataclasses.fields(cls)]
        return cls(*(np.concatenate([padded(getattr(f, n)) for f in forecasts]) for n in names))

    def judge(self, steps: Evidence) -> Verdict:
        return Verdict(*(values[0] for values in self.judge_each(steps)))

    def judge_each(self, steps: Evidence) -> Verdict:
        """(tasks, rows) each."""
        inputs = _with_constant((steps.causes - self.centre[:, None]) / self.spread[:, None])
        nearest = (inputs @ self._nearness).argmax(axis=-1)
        cell, rows = (np.arange(len(nearest))[:, None], nearest), inputs[..., None, :]
        errors = np.abs(steps.effects - (rows @ self.weights[cell])[..., 0, :])
        leverage = np.sum((rows @ self.uncertainty[cell])[..., 0, :] * inputs, axis=-1)
        widening = np.sqrt(1 + leverage)[..., None]
        scale, shares = self.usual_error[cell] * widening, errors / self.greatest_error[cell]
        densities = -np.log(scale) - (_TAILS + 1) / 2 * np.log1p((errors / scale) ** 2 / _TAILS)
        # A value that stays exactly as it was has met a limit, which the sample may lack.
        moved = steps.effects != 0
        moved[:, -1] = True
        is_off = (moved & (shares > widening)).any(axis=-1)
        wrong = is_off & (leverage < _SURE_LEVERAGE)
        is_strange = is_off | (leverage > _MOST_LEVERAGE)
        # Where a policy goes says little about the task, unless the task never goes near there.
        outside = self._is_outside(steps).sum(axis=-1)
        total = densities.sum(axis=-1, where=~np.isnan(steps.effects)) - _OUTSIDE * outside
        doubt = np.where(wrong | (outside > 0), 1, np.where(is_strange, _UNFAMILIAR, _AS_EXPECTED))
        # Errors that are each tolerable still tell against a task when most values have them.
        share = _median(shares[..., :-1])
        graded = np.minimum(np.log2(share / self.usual_share + 1e-9), _MOST_GRADED)
        return Verdict(total, wrong, np.maximum(doubt, graded))

    def change_in(self, steps: Evidence) -> int | None:
        # A better policy reaches new states, but it does not change where episodes start.
        if (strange := steps.is_first & self._is_outside(steps)[0].any(axis=-1)).any():
            return int(strange.argmax())
        contradicts = self.judge(steps).contradicts
        counts = np.convolve(contradicts, np.ones(_WINDOW))[: len(contradicts)]
        if not (counts >= _ALARM).any():
            return None
        start = max(int((counts >= _ALARM).argmax()) - _WINDOW + 1, 0)
        return start + int(contradicts[start:].argmax())

    @functools.cached_property
    def _nearness(self) -> np.ndarray:
        """(tasks, causes + 1, cells). Its product with inputs is greatest for the nearest cell."""
        tasks, cells, states = self.cells.shape
        actions = np.zeros((tasks, self.centre.shape[-1] - states, cells))
        offsets = -0.5 * (self.cells**2).sum(axis=-1)[:, None]
        return np.concatenate([self.cells.mT, actions, offsets], axis=1)

    def _is_outside(self, steps: Evidence) -> np.ndarray:
        states = steps.causes[:, : self.low.shape[-1]]
        return (states < self.low[:, None]) | (states > self.high[:, None])


def _spread(values: np.ndarray) -> np.ndarray:
    """Each column's deviation, or its size if it never varies."""
    deviation, size = values.std(axis=0), np.abs(values).max(axis=0)
    return np.where(deviation > 1e-12 * size, deviation, np.maximum(size, 1))


def _median(values: np.ndarray) -> np.ndarray:
    """Over the last axis. On so few values `np.median` takes several times as long."""
    ordered, count = np.sort(values), values.shape[-1]
    return (ordered[..., count // 2] + ordered[..., (count - 1) // 2]) / 2


def _with_constant(values: np.ndarray) -> np.ndarray:
    return np.concatenate([values, np.ones((*values.shape[:-1], 1))], axis=-1)


def _distances(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Squared, (…, points, centres)."""
    squares = (points**2).sum(axis=-1)[..., None] + (centres**2).sum(axis=-1)[..., None, :]
    return squares - 2 * points @ centres.mT


def _cluster(points: np.ndarray, count: int, rounds: int = 5) -> np.ndarray:
    """The centres that Lloyd's algorithm finds."""
    centres = points[np.linspace(0, len(points) - 1, count).astype(int)]
    for _ in range(rounds):
        members = np.eye(count)[_distances(points, centres).argmin(axis=1)]
        centres = (members.T @ points + centres) / (members.sum(axis=0)[:, None] + 1)
    return centres


def _fit_cell(inputs: np.ndarray, effects: np.ndarray) -> tuple[np.ndarray, ...]:
    """Weights, the inverse Gram matrix, and the median and ninth decile of left-out errors."""
    uncertainty = np.linalg.inv(inputs.T @ inputs + _RIDGE * np.eye(inputs.shape[1]))
    weights = uncertainty @ inputs.T @ effects
    leverage = np.sum(inputs @ uncertainty * inputs, axis=1, keepdims=True)
    errors = np.abs(effects - inputs @ weights) / np.maximum(1 - leverage, 1e-3)
    return weights, uncertainty, *np.quantile(errors, [0.5, 0.9], axis=0)
