"""An agent that learns from its user's own loop."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Self, SupportsFloat

from gymnasium import Space

from repertoire.agent import saving
from repertoire.agent.core import AgentCore
from repertoire.agent.options import Options, actions_of, observations_of
from repertoire.agent.stream import Announced, Stream, StreamState
from repertoire.core.errors import InputError
from repertoire.core.seeds import stream
from repertoire.core.settings import validate
from repertoire.events import Callback, Event, listeners
from repertoire.library.fitting import Spaces, require_room, sizes_for
from repertoire.library.library import Library
from repertoire.library.manifest import Trial
from repertoire.methods.base import Method
from repertoire.tasks.episodes import Scoring
from repertoire.tasks.stepping import checked_step, encoded
from repertoire.tasks.task import Score, TaskFields


class Agent:
    """Learns task after task from steps that you take, and keeps each policy in `library`.

    Call `begin_task`, then `act` and `observe` in turn, then `end_task`. It lives in memory, and
    never sees an environment. A task's first steps, up to 1,000, are random and fix the scaling of
    its observations. A method that validates plays its greedy episodes through `act` too.

    Args:
        observation_space: A Gymnasium space, for every task that does not give its own.
        action_space: Likewise.
        method: A label such as "amsc@temperature=4", a `module:Class` name, or a class.
        seed: Fixes all of the agent's randomness.
        preset: "tuned", "paper", or "auto" to choose the learner and its settings from the spaces.
        settings: Such as `{"learner.name": "sac", "method.aids": True}`.
        library: An earlier library, or its folder. The agent starts from a copy in memory.
        task_count: How many tasks are to come, for a method such as `packnet` that plans by it.
        callbacks: Functions to call with each event.

    Raises:
        InputError: Here or from any call: something given is wrong, or a call is out of order. The
            agent is then as it was before the call.
    """

    _stream: Stream | None
    _learned: list[str]
    """Its own finished tasks, without those of a library that it started from."""
    _steps: int
    """Those that they took."""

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
        callbacks: Iterable[Callback] = (),
    ) -> None:
        source = library if isinstance(library, Library | None) else Library.open(library)
        spaces = Spaces(observations_of(observation_space), actions_of(action_space))
        options = Options.resolve(spaces, method, seed, preset, settings, source, task_count)
        run, design = options.settings, options.design
        if source:
            require_room("The agent", f"actions {action_space}", spaces, source)
            start = source.copy_to(None)
        else:
            sizes = sizes_for([spaces], run.reserve, constant=run.constant_input)
            start = Library(None, design.new_manifest(sizes))
        design.check_actions(start.manifest.sizes, f"the agent has {action_space}")
        self._assemble(options, start, callbacks)

    def __repr__(self) -> str:
        doing = f"learning {self.task!r}" if self.task else "between tasks"
        return f"<Agent {self._options.design.label} of {len(self.library.tasks)} tasks, {doing}>"

    @property
    def library(self) -> Library:
        """The finished tasks' policies."""
        return self._core.library

    @property
    def task(self) -> str | None:
        """The name of the task that has begun and not ended."""
        return self._stream.state.task.name if self._stream else None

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
            spaces = spaces._replace(observations=observations_of(observation_space))
        if action_space is not None:
            spaces = spaces._replace(actions=actions_of(action_space))
        require_room(f"Task {name!r}", f"actions {action_space}", spaces, self.library)
        options.design.check_tasks([*self._learned, name], None)
        task = Announced(
            name,
            index=len(self._learned),
            start=self._steps,
            steps=given.steps or options.settings.steps_per_task,
            observations=spaces.observations,
            actions=spaces.actions,
            scoring=Scoring(success=True) if given.score == "success" else Scoring(given.score),
        )
        self._open(StreamState(task, stream(options.seed, "survey", name)))

    def act(self, observation: Any) -> Any:
        """The action to take, in the environment's own units. It explores.

        An observation other than the one last observed means that the environment was reset.
        """
        current = self._current("act")
        if current.state.action is not None:
            raise InputError("The last action's outcome is missing. Call observe after each act.")
        task = current.state.task
        action = current.act(encoded(task.observations, observation))
        self._deliver()
        return task.actions.decode(action)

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
        current = self._current("observe")
        if current.state.action is None:
            raise InputError("There is no action to observe. Call act before each observe.")
        layout = current.state.task.observations
        current.observe(checked_step(layout, next_observation, reward, terminated, truncated, info))
        self._deliver()

    def end_task(self) -> None:
        """Store the task's policy in `library`. An unfilled batch is not trained on."""
        current, core, settings = self._current("end_task"), self._core, self._options.settings
        score, mean_return = current.finish()
        core.method.finish_task()
        trial = Trial(
            recipe=None,
            folder=None,
            seed=core.seed,
            episodes=settings.eval_episodes,
            max_steps=settings.eval_max_steps,
        )
        core.store(self._learned, trial, score, mean_return)
        core.end_task()
        self.library.prune()
        self._learned = [*self._learned, current.state.task.name]
        self._steps, self._stream = self._steps + current.state.steps, None
        self._deliver()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the whole agent, at any step, to a folder that also opens as a library.

        The folder must be new or empty, or hold a saved agent, which is then replaced.
        """
        state = {
            "options": self._options.saved(),
            "core": self._core.get_state(),
            "learned": self._learned,
            "steps": self._steps,
            "stream": self._stream.state if self._stream else None,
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
        agent._core.set_state(state["core"])
        agent._learned, agent._steps = state["learned"], state["steps"]
        if state["stream"]:
            agent._open(state["stream"])
        return agent

    def _assemble(self, options: Options, library: Library, callbacks: Iterable[Callback]) -> None:
        self._options, self._callbacks = options, listeners(callbacks)
        self._events: list[Event] = []
        self._core = AgentCore(
            options.design, library, options.seed, options.task_count, self._events.append
        )
        self._stream, self._learned, self._steps = None, [], 0

    def _open(self, state: StreamState) -> None:
        self._stream = Stream(self._core, self._options.settings, state)

    def _current(self, call: str) -> Stream:
        if self._stream is None:
            raise InputError(f"No task has begun. Call begin_task before {call}.")
        return self._stream

    def _deliver(self) -> None:
        # Only once a call's work is done, so that a callback may save the agent, or raise.
        while self._events:
            event = self._events.pop(0)
            for callback in self._callbacks:
                callback(event)
