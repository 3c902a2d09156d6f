"""Noticing that the task being learned has changed, and undoing what was learned since."""

from dataclasses import dataclass, field
from typing import Any

from repertoire.agent.core import AgentCore
from repertoire.agent.stream import StreamState, Tally
from repertoire.agent.turns import Turns, remembered
from repertoire.core.records import Record
from repertoire.core.ring import Ring
from repertoire.recognition.evidence import Evidence, Taken, Trail
from repertoire.recognition.forecast import AbstractForecast
from repertoire.tasks.stepping import Step

_CHECK_EVERY = 32
_WINDOW = 384
"""The latest steps, which are judged by a forecast that has seen none of them."""
_SNAPSHOT_EVERY = 256
"""It is also how long a change is assumed to have gone on before it first showed."""
_SNAPSHOTS = 5
_REFIT_GROWTH, _REFIT_EVERY = 1.25, 4096


@dataclass(frozen=True)
class Snapshot(Record):
    step: int
    state: dict[str, Any]
    """The method's and its aids'."""
    recent: list[Tally]
    forecast: AbstractForecast | None


@dataclass
class Watch(Record):
    trail: Trail = field(default_factory=Trail)
    unchecked: list[Taken] = field(default_factory=list)
    window: Ring = field(default_factory=lambda: Ring(_WINDOW))
    snapshots: list[Snapshot] = field(default_factory=list)
    fitted_at: int = 0

    def observe(self, step: Step, core: AgentCore, stream: StreamState) -> Evidence | None:
        """If the task has changed, go back to before that, and return the steps since."""
        self.unchecked.append(self.trail.observe(step))
        if len(self.unchecked) < _CHECK_EVERY:
            return None
        self.window.add(Evidence.along(self.unchecked, stream.task.actions)._asdict())
        self.unchecked, now = [], stream.steps
        if core.in_task and now % _SNAPSHOT_EVERY == 0:
            self._take_snapshot(core, stream)
        if not (judge := self._before(now - _WINDOW)) or not judge.forecast:
            return None
        steps = Evidence(**self.window.rows())
        if (row := judge.forecast.change_in(steps)) is None:
            return None
        clean = self._before(now - len(self.window) + row - _SNAPSHOT_EVERY) or self.snapshots[0]
        core.set_state(core.get_state() | clean.state)
        stream.recent, stream.turns = clean.recent, Turns()
        return steps.rows(slice(row, None))

    def _before(self, step: int) -> Snapshot | None:
        return next((each for each in reversed(self.snapshots) if each.step <= step), None)

    def _take_snapshot(self, core: AgentCore, stream: StreamState) -> None:
        forecast = self.snapshots[-1].forecast if self.snapshots else None
        due = min(_REFIT_GROWTH * self.fitted_at, self.fitted_at + _REFIT_EVERY)
        if forecast is None or stream.steps >= due:
            forecast, self.fitted_at = core.method.forecast(), stream.steps
        snapshot = Snapshot(stream.steps, remembered(core), stream.recent, forecast)
        self.snapshots = [*self.snapshots, snapshot][-_SNAPSHOTS:]
