"""Learning from a stream of steps in which nobody says where tasks begin."""

import itertools
from dataclasses import dataclass

import numpy as np

from repertoire.agent.stepwise import Stepwise
from repertoire.agent.watch import Watch
from repertoire.core.records import Record
from repertoire.core.seeds import stream
from repertoire.events import Callback, SegmentEvent
from repertoire.library.fitting import Spaces
from repertoire.library.selector import Chooser, Selection
from repertoire.recognition.evidence import Evidence
from repertoire.recognition.forecast import FORECAST
from repertoire.recognition.witness import Witness
from repertoire.tasks.episodes import Actor, Scoring
from repertoire.tasks.stepping import Step

_NO_BUDGET = 2**40
_SLIGHT_DOUBT = 2.0
_SETTLED = 64
"""Steps for which a stored task must act, and fit, before it counts as recognised."""


@dataclass
class Whereabouts(Record):
    watch: Watch | None = None
    """While it learns a new task, if its method can find boundaries."""
    selection: Selection | None = None
    """While it plays a stored one."""
    task: str | None = None
    """The last that it settled on."""
    fitting: int = 0
    """Steps in a row for which another has fitted."""


class Unlabelled:
    """Either learns a task and watches for a change, or plays whichever stored task fits."""

    def __init__(self, tasks: Stepwise, spaces: Spaces, emit: Callback, state: Whereabouts) -> None:
        self._tasks, self._spaces, self._emit, self.state = tasks, spaces, emit, state
        self._core, self._library = tasks.core, tasks.core.library
        self._chooser = state.selection and Chooser(self._library, state.selection)

    def act(self, features: np.ndarray) -> np.ndarray:
        if not (self._chooser or self._tasks.stream):
            self._take_up(None)
        if self._chooser:
            return self._chooser.act(features)
        assert self._tasks.stream
        action = self._tasks.stream.act(features)
        if self.state.watch:
            self.state.watch.trail.act(features[: self._spaces.observations.size], action)
        return action

    def observe(self, step: Step) -> None:
        if self._chooser:
            self._tasks.steps += 1
            self._chooser.observe(step)
            self._follow(self._chooser.state)
            return
        current, watch = self._tasks.stream, self.state.watch
        assert current
        current.observe(step)
        if watch and (since := watch.observe(step, self._core, current.state)):
            self._store()
            self._take_up(since)

    def finish(self) -> None:
        """Store the task that is being learned, if there is one."""
        if self._tasks.stream:
            self._store()
        self._chooser, self.state = None, Whereabouts()

    def acting(self) -> Actor | None:
        """The policy that it would follow now; None while its actions are random."""
        if self._chooser:
            return self._library.policy(self._chooser.state.acting)
        return self._tasks.stream.acting() if self._tasks.stream else None

    def known(self) -> list[str]:
        """The stored tasks that it could recognise."""
        library = self._library
        entries = [each.name for each in library.manifest.tasks if FORECAST in each.extras]
        return [task for task in entries if library.details(task).adapter.matches(self._spaces)]

    def _store(self) -> None:
        self._tasks.end()
        # The method has seen only its training steps, and a stored policy acts greedily.
        if self.state.watch and (
            forecast := self.state.watch.witness.forecast(self._spaces.actions)
        ):
            self._library.add_extra(self._tasks.learned[-1], FORECAST, forecast)

    def _take_up(self, evidence: Evidence | None) -> None:
        """Play the stored task that `evidence` fits, or else begin a new one."""
        self.state = Whereabouts()
        # After a false alarm, playing the task that it has just left would end its learning.
        left = self._tasks.learned[-1:] if evidence else []
        known = [task for task in self.known() if task not in left]
        if known and self._core.method.boundaries == "found":
            self.state.selection = Selection.among(known)
            self._chooser = Chooser(self._library, self.state.selection)
            if evidence:
                self._chooser.weigh(evidence)
            self._follow(self.state.selection)
        else:
            self._begin()

    def _follow(self, selection: Selection) -> None:
        state = self.state
        if selection.task is None:
            self._begin()
            return
        is_sure = selection.beliefs.doubts[selection.beliefs.acting] < _SLIGHT_DOUBT
        state.fitting = state.fitting + 1 if is_sure and selection.acting != state.task else 0
        if state.fitting == _SETTLED:
            self._settle(selection.acting, is_new=False)
            if len(selection.tasks) < len(known := self.known()):
                state.selection = selection.widened(known)
                self._chooser = Chooser(self._library, state.selection)

    def _begin(self) -> None:
        library, learned = self._library, self._tasks.learned
        names = (f"task-{number}" for number in itertools.count(len(library.tasks) + 1))
        name = next(name for name in names if name not in library.tasks)
        # One scaling for the whole stream, since measuring another would take random steps.
        earlier = self.known() or learned
        scaling = library.details(earlier[0]).adapter.scaling if earlier else None
        self._tasks.begin(name, _NO_BUDGET, self._spaces, Scoring(), scaling)
        watch = Watch(Witness.new(stream(self._core.seed, "watch", name)))
        finds = self._core.method.boundaries == "found"
        self._chooser, self.state = None, Whereabouts(watch if finds else None)
        self._settle(name, is_new=True)

    def _settle(self, task: str, *, is_new: bool) -> None:
        core, self.state.task = self._core, task
        self._emit(
            SegmentEvent(core.design.label, core.seed, self._tasks.steps, task, task, is_new)
        )
