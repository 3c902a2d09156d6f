"""An agent that learns from its user's own loop."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, SupportsFloat

import numpy as np
from gymnasium import Space

from repertoire.agent import saving
from repertoire.agent.core import AgentCore
from repertoire.agent.options import Options, actions_of, observations_of
from repertoire.agent.stepwise import Stepwise
from repertoire.agent.stream import Announced, Stream
from repertoire.agent.unlabelled import Unlabelled, Whereabouts
from repertoire.core.errors import InputError
from repertoire.core.records import Record
from repertoire.core.settings import validate
from repertoire.events import Callback, Event, listeners
from repertoire.library.fitting import Spaces, require_room, sizes_for
from repertoire.library.library import Library
from repertoire.methods.base import Method
from repertoire.tasks.episodes import Scoring
from repertoire.tasks.handover import checked_step, features_for_acting
from repertoire.tasks.task import Score, TaskFields


@dataclass
class Exchange(Record):
    """Where the user's loop has got to."""

    features: np.ndarray | None = None
    """Those that the episode has reached; None between episodes."""
    has_acted: bool = False


class Agent:
    """Learns task after task from steps that you take, and keeps each policy in `library`.

    Call `begin_task`, then `act` and `observe` in turn, then `end_task`. It lives in memory, and
    never sees an environment. A task's first steps, up to 1,000, are random and fix the scaling of
    its observations. A method that validates plays its greedy episodes through `act` too.

    With `audition`, you may leave `begin_task` out. It then notices changes of task by itself.

    Args:
        observation_space: A Gymnasium space, for every task that does not give its own.
        action_space: Likewise.
        method: A label such as "amsc@temperature=4", a `module:Class` name, or a class.
        seed: Fixes all of the agent's randomness.
        preset: "tuned", "paper", or "auto" to choose the learner and its settings from the spaces.
        settings: Such as `{"learner.name": "sac", "method.aids": True}`.
        library: An earlier library, or its folder. The agent starts from a copy in memory.
        task_count: How many tasks are to come, for a method such as `packnet` that plans by it.
        frames: How many of the latest observations its policies see at once.
        callbacks: Functions to call with each event.

    Raises:
        InputError: Here or from any call: something given is wrong, or a call is out of order. The
            agent is then as it was before the call.
    """

    _exchange: Exchange
    _unlabelled: Unlabelled | None
    """While it finds its tasks by itself."""

    def __init__(
        self,
        observation_space: Space[Any],
        action_space: Space[Any],
        method: str | type[Method] = "amsc",
        seed: int = 0,
        *,
        preset: str = "tuned",
        settings: Mapping[str, Any] | None = None,
        library: Library | str | os.PathLike[str] | None = None,
        task_count: int | None = None,
        frames: int = 1,
        callbacks: Iterable[Callback] = (),
    ) -> None:
        source = library if isinstance(library, Library | None) else Library.open(library)
        given = observation_space, action_space, frames
        options = Options.resolve(*given, method, seed, preset, settings, source, task_count)
        spaces, design = options.spaces, options.design
        if source:
            require_room("The agent", f"actions {action_space}", spaces, source)
            start = source.copy_to(None)
        else:
            start = Library(None, design.new_manifest(sizes_for([spaces], options.settings)))
        design.check_sizes(start.manifest.sizes, f"the agent has {action_space}")
        self._assemble(options, start, callbacks)

    def __repr__(self) -> str:
        doing = f"learning {self.task!r}" if self.task else "between tasks"
        return f"<Agent {self._options.design.label} of {len(self.library.tasks)} tasks, {doing}>"

    @property
    def library(self) -> Library:
        """The finished tasks' policies."""
        return self._tasks.core.library

    @property
    def task(self) -> str | None:
        """The name of the task that has begun and not ended, or that it believes it is in."""
        if self._unlabelled:
            return self._unlabelled.state.task
        return self._tasks.stream.state.task.name if self._tasks.stream else None

    def begin_task(
        self,
        name: str,
        steps: int | None = None,
        *,
        score: Score = None,
        observation_space: Space[Any] | None = None,
        action_space: Space[Any] | None = None,
    ) -> None:
        """Begin a task, at the start of an episode.

        Args:
            name: Its name in the library.
            steps: How many you expect to take; by default the setting `steps_per_task`. Schedules
                follow it: PPO's learning rate reaches zero there.
            score: The returns that count as 0 and 1, or "success" to read `info`.
            observation_space: If it differs from the agent's. The setting `reserve` makes room.
            action_space: Likewise.
        """
        if self._unlabelled or self._options.settings.boundaries == "hidden":
            raise InputError("This agent finds its tasks by itself. Leave begin_task out.")
        if self.task:
            raise InputError(f"Task {self.task!r} has not ended. Call end_task before begin_task.")
        given = validate(TaskFields, {"name": name, "steps": steps, "score": score})
        if given.name is None or given.score == "optimal":
            raise InputError('A task needs a name, and its score is [low, high] or "success".')
        if name in self.library.tasks:
            raise InputError(f"The agent already has a task named {name!r}. Give a new name.")
        options = self._options
        spaces = options.spaces
        if observation_space is not None:
            frames, convolves = spaces.observations.frames, spaces.picture is not None
            layout, picture = observations_of(observation_space, frames, convolves)
            spaces = spaces._replace(observations=layout, picture=picture)
        if action_space is not None:
            spaces = spaces._replace(actions=actions_of(action_space))
        require_room(f"Task {name!r}", f"actions {action_space}", spaces, self.library)
        options.design.check_tasks([*self._tasks.learned, name], None)
        scoring = Scoring(success=True) if given.score == "success" else Scoring(given.score)
        self._tasks.begin(name, given.steps or options.settings.steps_per_task, spaces, scoring)

    def act(self, observation: Any, mask: Any = None) -> Any:
        """The action to take, in the environment's own units. It explores.

        An observation other than the one last observed means that the environment was reset.
        `mask` marks the legal actions; by default it is the last step's `info["action_mask"]`.
        """
        exchange, spaces = self._exchange, self._spaces
        if self._options.design.method.boundaries == "needed":
            self._current("act")
        if exchange.has_acted:
            raise InputError("The last action's outcome is missing. Call observe after each act.")
        layouts = spaces.observations, spaces.actions
        features = features_for_acting(*layouts, exchange.features, observation, mask)
        if not (self._unlabelled or self._tasks.stream):
            self._find_tasks(Whereabouts())
        action = self._current("act").act(features)
        self._exchange = Exchange(features, has_acted=True)
        self._deliver()
        return spaces.actions.decode(action)

    def observe(
        self,
        reward: SupportsFloat,
        next_observation: Any,
        terminated: bool,
        truncated: bool,
        info: Mapping[str, Any] | None = None,
    ) -> None:
        """Take in what the last action led to, and learn if that fills a batch.

        At an episode's end, `next_observation` is its last, not the first after the reset.
        """
        current, spaces, before = self._current("observe"), self._spaces, self._exchange.features
        if before is None or not self._exchange.has_acted:
            raise InputError("There is no action to observe. Call act before each observe.")
        outcome = next_observation, reward, terminated, truncated, info
        step = checked_step(spaces.observations, spaces.actions, before, *outcome)
        self._exchange = Exchange(None if step.terminated or step.truncated else step.features)
        current.observe(step)
        self._deliver()

    def end_task(self) -> None:
        """Store the task's policy in `library`. An unfilled batch is not trained on."""
        self._current("end_task")
        if self._unlabelled:
            self._unlabelled.finish()
        else:
            self._tasks.end()
        self._unlabelled, self._exchange = None, Exchange()
        self.library.prune()
        self._deliver()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the whole agent, at any step, to a folder that also opens as a library.

        The folder must be new or empty, or hold a saved agent, which is then replaced.
        """
        state = self._tasks.get_state() | {
            "options": self._options.saved(),
            "exchange": self._exchange,
            "whereabouts": self._unlabelled and self._unlabelled.state,
        }
        saving.save(Path(path), self.library, self._options.code, state)

    @classmethod
    def load(cls, path: str | os.PathLike[str], *, callbacks: Iterable[Callback] = ()) -> Self:
        """Read a saved agent into memory. It goes on exactly as the saved one would have.

        This imports the modules of any method, learner or embedding that is not built in.
        """
        library, code, state = saving.load(Path(path))
        agent = cls.__new__(cls)
        agent._assemble(Options.restored(state["options"], code), library, callbacks)
        agent._tasks.set_state(state)
        agent._exchange = state["exchange"]
        if state["whereabouts"]:
            agent._find_tasks(state["whereabouts"])
        return agent

    @property
    def _spaces(self) -> Spaces | Announced:
        return self._tasks.stream.state.task if self._tasks.stream else self._options.spaces

    def _assemble(self, options: Options, library: Library, callbacks: Iterable[Callback]) -> None:
        self._options, self._callbacks = options, listeners(callbacks)
        self._events: list[Event] = []
        core = AgentCore(
            options.design, library, options.seed, options.task_count, self._events.append
        )
        self._tasks, self._exchange = Stepwise(core, options.settings), Exchange()
        self._unlabelled = None

    def _find_tasks(self, state: Whereabouts) -> None:
        self._unlabelled = Unlabelled(self._tasks, self._options.spaces, self._events.append, state)

    def _current(self, call: str) -> Stream | Unlabelled:
        if (current := self._unlabelled or self._tasks.stream) is None:
            raise InputError(f"No task has begun. Call begin_task before {call}.")
        return current

    def _deliver(self) -> None:
        # Only once a call's work is done, so that a callback may save the agent, or raise.
        while self._events:
            event = self._events.pop(0)
            for callback in self._callbacks:
                callback(event)
