"""Which of several tasks a stream of steps is in, by their likelihoods (Alegre et al. 2021)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from repertoire.core.records import Record
from repertoire.recognition.evidence import Evidence
from repertoire.recognition.forecast import AbstractForecast, Verdict
from repertoire.recognition.regression import Regression

_USUAL_LOSS, _GREATEST_LOSS = 1.5, 7.0
"""Nats that a task may lose in a step, and if the step contradicts it. A forecast's errors come in
runs, so their likelihoods would otherwise count many times over."""
_LOSS_PER_DOUBT = 3.5
"""So that one contradiction of what was seen hundreds of times can overturn any lead."""
_FLOOR = -12.0
"""No task falls further behind, so that a change is followed within a few steps."""
_PLAUSIBLE = -6.0
_TOO_DOUBTFUL, _MOST_DOUBT = 12.0, 36.0


class Jury:
    """Several tasks' forecasts, of which the regressions are computed together."""

    def __init__(self, forecasts: Sequence[AbstractForecast]) -> None:
        regressions = {n: f for n, f in enumerate(forecasts) if isinstance(f, Regression)}
        self._others = {n: each for n, each in enumerate(forecasts) if n not in regressions}
        self._joined = Regression.joined(list(regressions.values())) if regressions else None
        self._order = np.argsort([*regressions, *self._others])

    def judge(self, steps: Evidence) -> Verdict:
        """(tasks, rows) each."""
        verdicts = [self._joined.judge_each(steps)] if self._joined else []
        if not self._others:
            return verdicts[0]
        verdicts += [forecast.judge(steps) for forecast in self._others.values()]
        return Verdict(*(np.vstack(each)[self._order] for each in zip(*verdicts, strict=True)))


@dataclass
class Beliefs(Record):
    """Each array has an entry for each task."""

    logs: np.ndarray
    """Log-probabilities, less the greatest."""
    doubts: np.ndarray
    acting: int = 0
    """The task whose policy plays. It goes on for as long as it is plausible and not contradicted,
    since a few steps of another policy can trip up a gait."""

    @classmethod
    def even(cls, tasks: int) -> "Beliefs":
        return cls(np.zeros(tasks), np.zeros(tasks))

    @property
    def probabilities(self) -> np.ndarray:
        return (weights := np.exp(self.logs)) / weights.sum()

    @property
    def likeliest(self) -> int | None:
        """None if nothing fits."""
        fitting = (self.logs > _PLAUSIBLE) & (self.doubts < _TOO_DOUBTFUL)
        return int(np.where(fitting, self.logs, -np.inf).argmax()) if fitting.any() else None

    def placed(self, where: np.ndarray) -> "Beliefs":
        """These beliefs where a longer array is true, with the other tasks ruled out."""
        wider = Beliefs(np.full(len(where), _FLOOR), np.zeros(len(where)))
        wider.logs[where], wider.doubts[where] = self.logs, self.doubts
        wider.acting = int(np.flatnonzero(where)[self.acting])
        return wider

    def update(self, verdict: Verdict) -> None:
        for logs, contradicts, doubt in zip(*(each.T for each in verdict), strict=True):
            is_decisive = contradicts & ~contradicts[logs.argmax()]
            greatest = np.maximum(_GREATEST_LOSS, _LOSS_PER_DOUBT * doubt)
            losses = np.minimum(logs.max() - logs, np.where(is_decisive, greatest, _USUAL_LOSS))
            self.logs = self.logs - losses
            self.logs = np.maximum(self.logs - self.logs.max(), _FLOOR)
            doubts = np.clip(self.doubts + doubt, 0, _MOST_DOUBT)
            # A task that returns is not blamed for steps that another task explained.
            leader = doubts[self.logs.argmax()]
            self.doubts = np.where(self.logs > _FLOOR, doubts, np.minimum(doubts, leader))
            if is_decisive[self.acting] or self.logs[self.acting] <= _PLAUSIBLE:
                # The earliest, since later ones were calibrated on its policy's steps. A forecast
                # is sharpest where its own policy goes, so the likeliest would confirm itself.
                self.acting = int((self.logs > _PLAUSIBLE).argmax())
