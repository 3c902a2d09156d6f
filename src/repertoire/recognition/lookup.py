"""A forecast for tasks whose observations repeat exactly, such as grids and graphs."""

import functools
import math
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from repertoire.recognition.evidence import Evidence
from repertoire.recognition.forecast import AbstractForecast, Verdict

_START = 0
"""Stands for the situation from which an episode's first observation comes."""
_EXACT = 1000.0
"""An exact repeat gains so many nats and a contradiction loses them, to outweigh any density."""
_NEVER_SEEN = -4.0
"""The log-likelihood of a situation that the sample lacks, beside that of a sure outcome."""
_AS_EXPECTED, _UNFAMILIAR = -0.1, 0.3
"""Doubts, in nats."""
_SURE = 8
"""Visits for each outcome seen, from which a new outcome is a contradiction."""
_ALARM = 18.0
"""Nats of surprise, from contradictions in a row in one situation, that show a change."""

Outcomes = dict[int, tuple[int, float]]
"""By hash: how often it came, and its reward, or NaN if that varied."""


@dataclass(frozen=True)
class Lookup(AbstractForecast):
    """Counts of what followed each situation. Arrays have an entry per situation and outcome."""

    situations: np.ndarray
    outcomes: np.ndarray
    counts: np.ndarray
    rewards: np.ndarray

    @classmethod
    def fit(cls, steps: Evidence) -> "Lookup":
        starts = steps.state[steps.is_first]
        pairs = np.concatenate(
            [
                np.column_stack([steps.situation, steps.outcome]),
                np.column_stack([np.full_like(starts, _START), starts]),
            ]
        )
        rewards = np.pad(steps.effects[:, -1], (0, len(starts)))
        distinct, first, kind, counts = np.unique(
            pairs, return_index=True, return_inverse=True, return_counts=True, axis=0
        )
        varies = np.bincount(kind, rewards != rewards[first][kind]) > 0
        situations, outcomes = distinct.T.copy()
        return cls(situations, outcomes, counts, np.where(varies, np.nan, rewards[first]))

    def judge(self, steps: Evidence) -> Verdict:
        rows = []
        for events in _events(steps):
            logs, surprises, familiar = zip(*(self._judge(*each) for each in events), strict=True)
            doubt = sum(surprises) or (_AS_EXPECTED if familiar[-1] else _UNFAMILIAR)
            exactness = -_EXACT if any(surprises) else _EXACT * any(familiar)
            rows.append((sum(logs) + exactness, any(surprises), doubt))
        return Verdict(*map(np.array, zip(*rows, strict=True)))

    def change_in(self, steps: Evidence) -> int | None:
        runs: dict[int, tuple[int, float]] = {}
        for row, events in enumerate(_events(steps)):
            for situation, outcome, reward in events:
                first, total = runs.pop(situation, (row, 0.0))
                if surprise := self._judge(situation, outcome, reward)[1]:
                    runs[situation] = first, total + surprise
        return min((first for first, total in runs.values() if total >= _ALARM), default=None)

    def _judge(self, situation: int, outcome: int, reward: float) -> tuple[float, float, bool]:
        """The log-likelihood, the surprise if it is a contradiction, and whether it is familiar."""
        if situation not in self._table:
            return _NEVER_SEEN, 0.0, False
        outcomes, visits = self._table[situation]
        count, usual = outcomes.get(outcome, (0, math.nan))
        if count and not abs(reward - usual) > 0:
            return math.log(count / visits), 0.0, True
        tries = count or visits / len(outcomes)
        return _NEVER_SEEN - math.log(tries), math.log(tries) * (tries >= _SURE), True

    @functools.cached_property
    def _table(self) -> dict[int, tuple[Outcomes, int]]:
        found: dict[int, Outcomes] = defaultdict(dict)
        columns = self.situations, self.outcomes, self.counts, self.rewards
        for situation, outcome, count, reward in zip(*(c.tolist() for c in columns), strict=True):
            found[situation][outcome] = count, reward
        return {key: (each, sum(n for n, _ in each.values())) for key, each in found.items()}


def _events(steps: Evidence) -> list[list[tuple[int, int, float]]]:
    """Each step's situation, outcome and reward, after those of any start of an episode."""
    columns = steps.is_first, steps.state, steps.situation, steps.outcome, steps.effects[:, -1]
    return [
        [(_START, state, 0.0)] * is_first + [(situation, outcome, reward)]
        for is_first, state, situation, outcome, reward in zip(
            *(column.tolist() for column in columns), strict=True
        )
    ]
