"""Keeping a sample of a task's steps, and fitting the forecast that suits them."""

from dataclasses import dataclass

import numpy as np

from repertoire.core.records import Record
from repertoire.core.reservoir import Sample
from repertoire.recognition.evidence import SAMPLE_STEPS, Evidence
from repertoire.recognition.forecast import AbstractForecast
from repertoire.recognition.lookup import Lookup
from repertoire.recognition.regression import Regression
from repertoire.tasks.actions import ActionLayout
from repertoire.tasks.lanes import Experience

_LEAST_STEPS = 32
_MOST_DISTINCT = 0.5
"""With a smaller share of distinct observations, they are taken to repeat exactly."""


@dataclass
class Witness(Record):
    sample: Sample
    rng: np.random.Generator

    @classmethod
    def new(cls, rng: np.random.Generator) -> "Witness":
        return cls(Sample.of(SAMPLE_STEPS), rng)

    def observe(self, steps: Experience, actions: ActionLayout) -> None:
        count = steps.rewards[1:].size
        self.sample.offer(count, lambda n: Evidence.within(steps, actions, n)._asdict(), self.rng)

    def add(self, steps: Evidence) -> None:
        self.sample.offer(len(steps.state), lambda rows: steps.rows(rows)._asdict(), self.rng)

    def forecast(self, actions: ActionLayout, calibrated: bool = False) -> AbstractForecast | None:
        if len(self.sample) < _LEAST_STEPS:
            return None
        steps = Evidence(**self.sample.kept.rows())
        repeats = len(np.unique(steps.state)) < _MOST_DISTINCT * len(steps.state)
        if repeats and actions.discrete:
            return Lookup.fit(steps)
        return Regression.fit(steps, calibrated=calibrated)
