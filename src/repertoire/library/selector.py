"""Acting with a library's policies without being told which task it is."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, SupportsFloat

import numpy as np

from repertoire.core.errors import InputError
from repertoire.core.records import ADDED, Record
from repertoire.library.policy import Policy
from repertoire.recognition.beliefs import Beliefs, Jury
from repertoire.recognition.evidence import Evidence, Trail
from repertoire.recognition.forecast import FORECAST
from repertoire.tasks.handover import checked_step, features_for_acting
from repertoire.tasks.holding import RELEASED, Hold
from repertoire.tasks.stepping import Step

if TYPE_CHECKING:
    from repertoire.library.library import Library


@dataclass
class Selection(Record):
    """All that changes in a `Chooser`."""

    tasks: list[str]
    beliefs: Beliefs
    trail: Trail
    hold: Hold = field(default=RELEASED, metadata=ADDED)

    @classmethod
    def among(cls, tasks: list[str]) -> "Selection":
        return cls(tasks, Beliefs.even(len(tasks)), Trail())

    def widened(self, tasks: list[str]) -> "Selection":
        """Among more tasks, of which the added ones are ruled out for now."""
        return replace(self, tasks=tasks, beliefs=self.beliefs.placed(np.isin(tasks, self.tasks)))

    @property
    def task(self) -> str | None:
        return None if (best := self.beliefs.likeliest) is None else self.tasks[best]

    @property
    def acting(self) -> str:
        return self.tasks[self.beliefs.acting]


class Chooser:
    """A selector among tasks with the same spaces, in a network's terms."""

    def __init__(self, library: "Library", state: Selection) -> None:
        self.state, self._library = state, library
        self.adapter = library.details(state.tasks[0]).adapter
        self._jury = Jury([library.extra(task, FORECAST) for task in state.tasks])
        self._policies: dict[str, Policy] = {}

    def act(self, features: np.ndarray) -> np.ndarray:
        state, seen = self.state, features[: self.adapter.observations.size]
        if (task := state.acting) not in self._policies:
            self._policies[task] = self._library.policy(task, seed=0)
        hold = state.hold if state.trail.leads_to(seen) else RELEASED
        (action,), state.hold = self._policies[task].act_after(hold, features[None])
        state.trail.act(seen, action)
        return action

    def observe(self, step: Step) -> None:
        """Its reward may be NaN, for unknown."""
        actions = self.adapter.actions
        self.weigh(Evidence.along([self.state.trail.observe(step, actions.entries)], actions))

    def weigh(self, steps: Evidence) -> None:
        self.state.beliefs.update(self._jury.judge(steps))


class Selector:
    """Acts as the stored task that the steps so far fit best. Call `act` and `observe` in turn."""

    def __init__(self, library: "Library", tasks: Sequence[str] | None = None) -> None:
        self._tasks = library.tasks if tasks is None else [library.entry(t).name for t in tasks]
        if not self._tasks:
            raise InputError(f"{library.name} has no tasks to select from.")
        if lacking := [task for task in self._tasks if FORECAST not in library.entry(task).extras]:
            raise InputError(
                f"Task {lacking[0]!r} was stored without the forecast that a selector needs. Add "
                "it with `repertoire library calibrate`."
            )
        groups = library.by_spaces(self._tasks)
        self._choosers = [Chooser(library, Selection.among(group)) for group in groups]
        self.reset()

    @property
    def task(self) -> str | None:
        """The likeliest stored task; None when nothing fits, though it still acts."""
        return (self._current or self._choosers[0]).state.task

    @property
    def beliefs(self) -> dict[str, float]:
        """A probability for each task, given that it is in one of them."""
        if self._current is None:
            return dict.fromkeys(self._tasks, 1 / len(self._tasks))
        state = self._current.state
        held = zip(state.tasks, state.beliefs.probabilities.tolist(), strict=True)
        return dict.fromkeys(self._tasks, 0.0) | dict(held)

    def reset(self) -> None:
        """Forget the evidence, which is otherwise kept across episodes."""
        for chooser in self._choosers:
            chooser.state = Selection.among(chooser.state.tasks)
        self._current: Chooser | None = None
        self._reached: np.ndarray | None = None
        self._acted_on: np.ndarray | None = None

    def act(self, observation: Any, mask: Any = None) -> Any:
        """The action to take, in the environment's own units."""
        chooser = self._choosers[0] if len(self._choosers) == 1 else self._chooser_for(observation)
        layout, actions = chooser.adapter.observations, chooser.adapter.actions
        reached = self._reached if chooser is self._current else None
        self._acted_on = features_for_acting(layout, actions, reached, observation, mask)
        self._current = chooser
        return actions.decode(chooser.act(self._acted_on))

    def observe(
        self,
        reward: SupportsFloat | None,
        next_observation: Any,
        terminated: bool,
        truncated: bool,
        info: Mapping[str, Any] | None = None,
    ) -> None:
        """Take in what the last action led to. The reward may be None."""
        if self._current is None or self._acted_on is None:
            raise InputError("There is no action to observe. Call act before each observe.")
        adapter, paid = self._current.adapter, 0 if reward is None else reward
        outcome = next_observation, paid, terminated, truncated, info
        step = checked_step(adapter.observations, adapter.actions, self._acted_on, *outcome)
        self._current.observe(step._replace(reward=np.nan) if reward is None else step)
        self._acted_on = None
        self._reached = None if step.terminated or step.truncated else step.features

    def _chooser_for(self, observation: Any) -> Chooser:
        fitting = [each for each in self._choosers if _accepts(each, observation)]
        if len(fitting) == 1:
            return fitting[0]
        if not fitting:
            raise InputError(f"No stored task has observations like {observation!r:.200}.")
        first, second = (each.state.tasks[0] for each in fitting[:2])
        raise InputError(
            f"This observation fits both {first!r} and {second!r}, whose spaces differ. Say which "
            "tasks are possible: library.selector(tasks=[...])."
        )


def _accepts(chooser: Chooser, observation: Any) -> bool:
    try:
        chooser.adapter.observations.encode(observation)
    except InputError:
        return False
    return True
