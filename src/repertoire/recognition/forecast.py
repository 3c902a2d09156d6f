"""What a task's steps are expected to lead to, so that other steps can be judged against it."""

import abc
from typing import NamedTuple

import numpy as np

from repertoire.core.records import Record
from repertoire.recognition.evidence import Evidence

FORECAST = "forecast"
"""Its name among a stored task's extras."""


class Verdict(NamedTuple):
    """A value per step."""

    log_likelihood: np.ndarray
    contradicts: np.ndarray
    """Whether the forecast was sure, and wrong."""
    doubt: np.ndarray
    """How much the step suggests that the task is another; below zero if it was as expected."""


class AbstractForecast(Record, abc.ABC):
    @abc.abstractmethod
    def judge(self, steps: Evidence) -> Verdict: ...

    @abc.abstractmethod
    def change_in(self, steps: Evidence) -> int | None:
        """The row from which these consecutive steps come from another task, if they clearly do."""
