"""What a run keeps about its current task, beside what the agent does."""

from dataclasses import dataclass, field

import numpy as np

from repertoire.collectors.base import CollectorState
from repertoire.core.records import Record
from repertoire.training.until import Until


@dataclass
class EnvironmentState(Record):
    collectors: list[CollectorState]
    """One for each active task."""
    validation_rng: np.random.Generator
    unpaid_validation: int = 0
    """Steps of validation or teaching that the budget has yet to pay for."""
    until: Until = field(default_factory=Until)
