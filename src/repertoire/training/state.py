"""What a run keeps about its current task, beside what the agent does."""

from dataclasses import dataclass

import numpy as np

from repertoire.collectors.base import CollectorState
from repertoire.core.records import Record


@dataclass
class EnvironmentState(Record):
    collectors: list[CollectorState]
    """One for each active task."""
    validation_rng: np.random.Generator
    unpaid_validation: int = 0
    """Steps of validation that the budget has yet to pay for."""
