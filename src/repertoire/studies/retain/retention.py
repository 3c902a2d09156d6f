"""When retaining knowledge pays, after Lanzillotta et al. 2026. The formulas are our own reading.

An agent's errors are one curve per task, of 1 − score, taken while that task is current.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

Curves = Sequence[Sequence[float]]
_STILL_FALLING = 0.02


def _tail(curve: Sequence[float]) -> int:
    return max(len(curve) // 10, 1)


def floor(curve: Sequence[float]) -> float:
    """The error at convergence: the mean of the last tenth."""
    return float(np.mean(curve[-_tail(curve) :]))


def lifelong_error(curves: Curves) -> float:
    return float(np.mean([np.mean(curve) for curve in curves]))


def transient_error(curves: Curves, duration: float) -> float:
    """The area above the floor, in the unit of `duration`."""
    return duration * float(np.mean([np.mean(curve) - floor(curve) for curve in curves]))


def still_falling(curves: Curves) -> bool:
    """Whether the last tenth is clearly below the one before it, on average."""
    drops = [floor(c[: -_tail(c)]) - floor(c) if len(c) > 1 else 1.0 for c in curves]
    return bool(np.mean(drops) > _STILL_FALLING)


class Balance(NamedTuple):
    """A warm start against a lasting bias: efficiency is gain/duration − instability."""

    efficiency: float
    """The independent agent's lifelong error less the retaining one's."""
    gain: float
    instability: float

    @classmethod
    def of(cls, independent: Curves, retaining: Curves, duration: float) -> "Balance":
        pairs = zip(independent, retaining, strict=True)
        efficiency = lifelong_error(independent) - lifelong_error(retaining)
        gain = transient_error(independent, 1) - transient_error(retaining, 1)
        instability = float(np.mean([floor(joint) - floor(alone) for alone, joint in pairs]))
        # Rounded, since their signs decide the advice and a true zero often comes out as 1e-17.
        return cls(round(efficiency, 12), round(gain, 12) * duration, round(instability, 12))

    @property
    def critical_duration(self) -> float:
        """The task duration beyond which retention stops paying."""
        return math.inf if self.instability <= 0 else max(self.gain, 0) / self.instability
