"""What every collector does, and which one a task gets."""

from typing import Protocol

import numpy as np

from repertoire.collectors.gymnasium import GymnasiumCollector
from repertoire.collectors.tables import TableCollector, TableState
from repertoire.core.seeds import child
from repertoire.learners.behaviour import Behaviour, Rollout
from repertoire.tasks.adapter import Adapter
from repertoire.tasks.lanes import LanesState
from repertoire.tasks.profile import table_of
from repertoire.tasks.task import Task

CollectorState = TableState | LanesState
"""The episodes under way in one task. A collector keeps it up to date, and checkpoints save it."""


class Collector(Protocol):
    restarted: bool
    """Whether an episode could not be taken up where its state says, and began again."""

    def collect(self, behaviour: Behaviour) -> Rollout: ...

    def close(self) -> None: ...


def new_state(lanes: int, rng: np.random.Generator, *, tabular: bool) -> CollectorState:
    return TableState.start(lanes) if tabular else LanesState(child(rng))


def open_collector(task: Task, adapter: Adapter, lanes: int, state: CollectorState) -> Collector:
    if isinstance(state, TableState):
        return TableCollector(table_of(task), adapter, state)
    return GymnasiumCollector(task, adapter, lanes, state)
