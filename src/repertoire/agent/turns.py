"""A method's turns in someone else's loop, where validation has to wait for its episodes.

`iteration.validate` returns played episodes, and an agent with no environment has none to give. So
a turn that asks is undone, and taken again once they have come through `act` and `observe`.
"""

import copy
import dataclasses
from dataclasses import dataclass, field
from typing import Any

import equinox as eqx
import numpy as np

from repertoire.agent.core import AgentCore, Turn
from repertoire.core.records import Record
from repertoire.core.ring import Ring
from repertoire.networks.mlp import AbstractStored
from repertoire.networks.trees import Tree
from repertoire.tasks.episodes import Episodes


@dataclass
class Validation(Record):
    """Greedy episodes that a method has asked for."""

    policy: AbstractStored
    episodes: int
    max_steps: int
    """An episode is cut short after this many steps."""
    returns: list[float] = field(default_factory=list)
    successes: list[bool] = field(default_factory=list)
    lengths: list[int] = field(default_factory=list)


class _Interrupted(BaseException):
    """Not an `Exception`, so that a method's own handlers let it pass."""

    def __init__(self, validation: Validation) -> None:
        self.validation = validation


@dataclass
class Turns(Record):
    waiting: list[Turn] = field(default_factory=list)
    """The first has asked for validation. Training goes on until the episode under way ends."""
    answers: list[Episodes | None] = field(default_factory=list)
    """What the first has been given so far, in the order that it asked."""
    validation: Validation | None = None
    """While it is being played."""

    def take(self, core: AgentCore, max_steps: int, *, between_episodes: bool) -> None:
        """Take turns until one needs episodes. With a `max_steps` of 0, it is refused them."""
        while self.waiting:
            if needed := self._try(core, max_steps):
                self.validation = needed if between_episodes else None
                return
            self.waiting, self.answers = self.waiting[1:], []

    def count_episode(self, total: float, success: bool, length: int) -> None:
        played = self.validation
        assert played is not None
        played.returns.append(total)
        played.successes.append(success)
        played.lengths.append(length)
        if len(played.returns) == played.episodes:
            columns = played.returns, played.successes, played.lengths, [False] * played.episodes
            self.answer(Episodes(*map(np.array, columns)))

    def answer(self, episodes: Episodes | None) -> None:
        self.answers.append(episodes)
        self.validation = None

    def _try(self, core: AgentCore, max_steps: int) -> Validation | None:
        answers, progress = list(self.answers), core.progress

        def validate(policy: AbstractStored, episodes: int) -> Episodes | None:
            if answers:
                return answers.pop(0)
            affordable = min((progress.task.steps - progress.step) // episodes, max_steps)
            if affordable > 0:
                raise _Interrupted(Validation(policy, episodes, affordable))
            return None

        before = core.get_state() | remembered(core)
        # A turn never touches a learner's buffer, which is too large to copy.
        before["learner"] = _copied(before["learner"], eqx.Module | Tree | Ring)
        try:
            core.take_turn(self.waiting[0], validate)
        except _Interrupted as interruption:
            core.set_state(before)
            return interruption.validation
        return None


def remembered(core: AgentCore) -> dict[str, Any]:
    """A copy of the state of the method and its aids, to go back to."""
    state = core.get_state()
    return _copied({key: state[key] for key in ("method", "aids")}, eqx.Module | Tree)


def _copied(value: Any, shared: Any) -> Any:
    """A copy of all in `value` that could be changed in place, but for instances of `shared`."""
    if isinstance(value, shared):
        return value
    if isinstance(value, np.ndarray | np.random.Generator):
        return copy.deepcopy(value)
    if type(value) in (list, tuple):
        return type(value)(_copied(item, shared) for item in value)
    if type(value) is dict:
        return {key: _copied(item, shared) for key, item in value.items()}
    if isinstance(value, Record) and dataclasses.is_dataclass(value):
        twin = copy.copy(value)
        vars(twin).update(_copied(vars(value), shared))
        return twin
    return value
