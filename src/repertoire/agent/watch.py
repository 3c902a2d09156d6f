"""Noticing that the task being learned has changed, and undoing what was learned since."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from repertoire.agent.core import AgentCore
from repertoire.agent.stream import StreamState, Tally
from repertoire.agent.turns import Turns, remembered
from repertoire.core.records import Record
from repertoire.core.ring import Ring
from repertoire.recognition.evidence import Evidence, Taken, Trail
from repertoire.recognition.forecast import AbstractForecast
from repertoire.recognition.witness import Witness
from repertoire.tasks.actions import ActionLayout
from repertoire.tasks.stepping import Step

_CHECK_EVERY = 32
_WINDOW = 384
"""The latest steps, which are judged by a forecast that has seen none of them."""
_LEAST_SAMPLE = 1024
"""A forecast from fewer steps is too often sure and wrong."""
_REFIT_GROWTH, _REFIT_EVERY = 1.25, 4096
_SNAPSHOT_EVERY = 256
"""It is also how long a change is assumed to have gone on before it first showed."""
_SNAPSHOTS = 4


@dataclass(frozen=True)
class Snapshot(Record):
    step: int
    state: dict[str, Any]
    """The method's and its aids'."""
    recent: list[Tally]


@dataclass
class Watch(Record):
    witness: Witness
    """It is given each step as that leaves the window."""
    trail: Trail = field(default_factory=Trail)
    unchecked: list[Taken] = field(default_factory=list)
    window: Ring = field(default_factory=lambda: Ring(_WINDOW))
    forecast: AbstractForecast | None = None
    refit_at: float = _LEAST_SAMPLE
    snapshots: list[Snapshot] = field(default_factory=list)

    def observe(self, step: Step, core: AgentCore, stream: StreamState) -> Evidence | None:
        """If the task has changed, go back to before that, and return the steps since."""
        self.unchecked.append(self.trail.observe(step, stream.task.actions.entries))
        if len(self.unchecked) < _CHECK_EVERY:
            return None
        steps, now = self._move_window(stream.task.actions), stream.steps
        if core.in_task and (now % _SNAPSHOT_EVERY == 0 or not self.snapshots):
            snapshot = Snapshot(now, remembered(core), stream.recent)
            self.snapshots = [*self.snapshots, snapshot][-_SNAPSHOTS:]
        latest = steps.rows(slice(-_CHECK_EVERY, None))
        if not self.forecast or self.forecast.judge(latest).doubt.max() <= 0:
            return None
        if (row := self.forecast.change_in(steps)) is None:
            return None
        began = now - len(self.window) + row - _SNAPSHOT_EVERY
        clean = [self.snapshots[0], *(each for each in self.snapshots if each.step <= began)][-1]
        core.set_state(core.get_state() | clean.state)
        stream.recent, stream.turns = clean.recent, Turns()
        return steps.rows(slice(row, None))

    def _move_window(self, actions: ActionLayout) -> Evidence:
        if len(self.window) == _WINDOW:
            self.witness.add(Evidence(**self.window.take(np.arange(_CHECK_EVERY))))
        self.window.add(Evidence.along(self.unchecked, actions)._asdict())
        self.unchecked, seen = [], self.witness.sample.offered
        if seen >= self.refit_at:
            self.forecast = self.witness.forecast(actions)
            self.refit_at = min(_REFIT_GROWTH * seen, seen + _REFIT_EVERY)
        return Evidence(**self.window.rows())
