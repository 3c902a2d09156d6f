"""The lifelong-learning metrics of one run.

A curve holds one task's scores, in [0, 1], at the evaluations made while it trains. An undefined
value is NaN here, so that it spreads to whatever is computed from it.
"""

import math
from collections.abc import Iterable, Sequence

Curve = Sequence[float]

LEAST_HEADROOM = 1e-3
"""Forward transfer divides by what the reference left to gain, so there must be some."""


def mean(values: Iterable[float]) -> float:
    listed = list(values)
    return math.fsum(listed) / len(listed) if listed else math.nan


def auc(curves: Sequence[Curve]) -> float:
    """The mean score while a task trains, averaged over tasks."""
    return mean(map(mean, curves))


def area(curve: Curve) -> float:
    """The trapezoid mean, (½q₁ + q₂ + … + ½q_M) / (M − 1)."""
    if len(curve) < 2:
        return math.nan
    return (math.fsum(curve) - (curve[0] + curve[-1]) / 2) / (len(curve) - 1)


def task_transfer(curve: Curve, reference: Curve) -> float:
    """(A − A_ref) / (1 − A_ref): the share of the reference's shortfall that was made up."""
    baseline = area(reference)
    if 1 - baseline < LEAST_HEADROOM:
        return math.nan
    return (area(curve) - baseline) / (1 - baseline)


def forward_transfer(curves: Sequence[Curve], references: Sequence[Curve]) -> tuple[float, int]:
    """The mean transfer over the tasks that have one, and how many tasks have none."""
    transfers = [task_transfer(*pair) for pair in zip(curves, references, strict=True)]
    defined = [transfer for transfer in transfers if not math.isnan(transfer)]
    return mean(defined), len(transfers) - len(defined)


def forgetting(curves: Sequence[Curve], finals: Sequence[float]) -> float:
    """A task's score at its own end minus its score at the run's end, averaged over tasks."""
    ends = (curve[-1] if curve else math.nan for curve in curves)
    return mean(end - final for end, final in zip(ends, finals, strict=True))


def early_auc(curves: Sequence[Curve]) -> float:
    """AUC over the first fifth of the evaluations, rounded up. The first task has no priors."""
    return auc([curve[: math.ceil(len(curve) / 5)] for curve in curves[1:]])


def first_positive(steps: Sequence[int], curve: Curve) -> int | None:
    return next((step for step, score in zip(steps, curve, strict=True) if score > 0), None)


def first_reaching(steps: Sequence[int], curve: Curve, score: float) -> int | None:
    return next((step for step, value in zip(steps, curve, strict=True) if value >= score), None)


def mean_wait(waits: Sequence[int | None], budgets: Sequence[int]) -> float:
    """Mean steps to an event over all tasks but the first. One that never came costs the budget."""
    pairs = zip(waits[1:], budgets[1:], strict=True)
    return mean(budget if wait is None else min(wait, budget) for wait, budget in pairs)


def return_range(returns: Sequence[float]) -> tuple[float, float]:
    """The returns that count as 0 and 1 for a task with no score range.

    Dividing by the best return would reverse the order of negative ones, so those are measured
    from the worst instead of from zero.
    """
    return min(0.0, min(returns)), max(returns)


def rescale(value: float, low: float, high: float) -> float:
    """Where `value` lies between the bounds; 0 if nothing ever rose above `low`."""
    return (value - low) / (high - low) if high > low else 0.0
