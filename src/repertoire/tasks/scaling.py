"""Bringing features to the scale of 1, by a transform that is fixed before training.

A prior is only useful on inputs scaled as it saw them. So statistics never move, and a task takes
over an earlier task's wherever they suit it.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from repertoire.core.records import Record
from repertoire.tasks.observations import Field, ObservationLayout

_KNEE = np.float32(3)
"""Values beyond this many deviations grow only logarithmically."""
_NARROW = np.dtype(np.float32)
_TOLERANCE = 4
"""How many times too wide or narrow, and how many deviations off, a shared scaling may be."""


@dataclass(frozen=True)
class Scaling(Record):
    shift: np.ndarray
    """float64 if features must keep that precision until they are centred, else float32."""
    scale: np.ndarray
    soften: bool
    """Whether to tame values far outside those measured, which a trained policy often reaches."""

    @classmethod
    def fixed(cls, size: int, scale: float) -> "Scaling":
        return cls(np.zeros(size, np.float32), np.full(size, scale, np.float32), soften=False)

    @classmethod
    def standard(cls, centre: np.ndarray, deviation: np.ndarray, wide: bool = False) -> "Scaling":
        shift = centre.astype(np.float64 if wide else np.float32)
        return cls(shift, (1 / deviation).astype(np.float32), soften=True)

    @classmethod
    def measure(cls, layout: ObservationLayout, features: np.ndarray) -> "Scaling":
        """From `features` (rows, size) that a random policy met."""
        fields = zip(layout.stacked_fields, layout.split(features), strict=True)
        parts = [_centre_and_spread(field, values) for field, values in fields]
        centre, spread = np.concatenate([part for part, _ in parts], axis=1)
        return cls.standard(centre, spread, wide=any(offset for _, offset in parts))

    def __call__(self, features: Any) -> Any:
        if features.dtype != self.shift.dtype:
            features = features.astype(self.shift.dtype)
        centred = features - self.shift
        scaled = (centred.astype(np.float32) if centred.dtype != _NARROW else centred) * self.scale
        if not self.soften:
            return scaled
        return scaled.__array_namespace__().asinh(scaled / _KNEE) * _KNEE

    def with_least_deviation(self, least: float | None) -> "Scaling":
        if least is None:
            return self
        return Scaling(self.shift, np.minimum(self.scale, np.float32(1 / least)), self.soften)

    def of_features(self, index: np.ndarray) -> "Scaling":
        return Scaling(self.shift[index], self.scale[index], self.soften)

    def padded(self, size: int) -> "Scaling":
        extra = 0, size - len(self.shift)
        scale = np.pad(self.scale, extra, constant_values=1)
        return Scaling(np.pad(self.shift, extra), scale, self.soften)

    def or_earlier(self, earlier: Iterable["Scaling"]) -> "Scaling":
        """The first of `earlier` that is close to this one, or else this one."""
        for other in earlier:
            if other.shift.shape == self.shift.shape and other.shift.dtype >= self.shift.dtype:
                stretch = np.maximum(other.scale / self.scale, self.scale / other.scale)
                offset = np.abs(self.shift - other.shift) * other.scale
                if max(stretch.max(), offset.max()) <= _TOLERANCE:
                    return other
        return self


def blurs(centre: np.ndarray, deviation: np.ndarray) -> np.ndarray:
    """Whether each feature moves so little beside its size that float32 would blur it."""
    return deviation < 1e-4 * np.abs(centre)


def _centre_and_spread(field: Field, values: np.ndarray) -> tuple[np.ndarray, bool]:
    """Also whether float32 would blur some feature."""
    if field.wide:
        # Measured from the first row, or the sum's own rounding would pass for movement.
        moved = values - values[0]
        mean, deviation = values[0] + moved.mean(axis=0), moved.std(axis=0)
        moves = deviation > 1e-13 * np.abs(mean) + 1e-30
        if (moves & blurs(mean, deviation)).any():
            return _standardised(mean, deviation, moves), True
    values = values.astype(np.float32).astype(np.float64)
    zeros = np.zeros(field.size)
    if field.categories or np.isin(values, (0, 1)).all():
        return np.stack([zeros, zeros + 1]), False
    if len(field.shape) > 1 and np.issubdtype(field.dtype, np.integer):
        # An image's pixels share one scale, or rarely lit ones would drown the rest.
        return np.stack([zeros, zeros + np.abs(values).max()]), False
    mean, deviation = values.mean(axis=0), values.std(axis=0)
    return _standardised(mean, deviation, deviation > 1e-6 * np.abs(mean) + 1e-30), False


def _standardised(mean: np.ndarray, deviation: np.ndarray, moves: np.ndarray) -> np.ndarray:
    # A feature that never moved may still tell tasks apart, so it is not centred away.
    return np.where(moves, [mean, deviation], [np.zeros_like(mean), np.maximum(np.abs(mean), 1)])
