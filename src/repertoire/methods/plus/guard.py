"""Keeping the best validated policy, in case training undoes it."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from repertoire.core.records import Record
from repertoire.networks.mlp import AbstractStored

_MARGIN = 2
"""A fall of more than so many standard errors is a regression."""


@dataclass(frozen=True)
class Validated(Record):
    policy: AbstractStored
    mixing: dict[str, dict[str, float]]
    step: int
    returns: np.ndarray
    score: float | None


def has_regressed(returns: np.ndarray, earlier: np.ndarray) -> bool:
    """Noise must not count, or one lucky validation would be kept for ever."""
    samples = returns, earlier
    variance = sum(each.var() / max(len(each) - 1, 1) for each in samples)
    return bool(earlier.mean() - returns.mean() > _MARGIN * math.sqrt(variance) + 1e-9)


@dataclass
class Guard(Record):
    kept: Validated | None = None
    regressed: bool = False
    """Whether the latest validation fell short of `kept`."""
    trail: list[dict[str, Any]] = field(default_factory=list)

    def judge(self, candidate: Validated, *, may_refuse: bool) -> None:
        best = self.kept or candidate
        self.regressed = may_refuse and has_regressed(candidate.returns, best.returns)
        self.kept = best if self.regressed else candidate
        self.note(
            candidate.step,
            "refused" if self.regressed else "kept",
            mean_return=float(candidate.returns.mean()),
            score=candidate.score,
        )

    def latest(self, *decisions: str) -> str | None:
        """Which of these was noted last."""
        noted = (entry["decision"] for entry in reversed(self.trail))
        return next((decision for decision in noted if decision in decisions), None)

    def note(self, step: int, decision: str, **details: Any) -> None:
        """Add to the trail, unless that would only repeat its last entry."""
        entry = {"decision": decision, **details}
        if not self.trail or self.trail[-1] | {"step": step} != {"step": step, **entry}:
            self.trail.append({"step": step, **entry})
