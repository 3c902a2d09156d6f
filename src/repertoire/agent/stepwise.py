"""Task after task, a step at a time."""

from typing import Any

from repertoire.agent.core import AgentCore
from repertoire.agent.stream import Announced, Stream, StreamState
from repertoire.core.seeds import stream
from repertoire.library.fitting import Spaces
from repertoire.library.manifest import Trial
from repertoire.tasks.episodes import Scoring
from repertoire.tasks.protocol import RunSettings
from repertoire.tasks.scaling import Scaling


class Stepwise:
    def __init__(self, core: AgentCore, settings: RunSettings) -> None:
        self.core, self._settings = core, settings
        self.stream: Stream | None = None
        self.learned: list[str] = []
        """Its own finished tasks, without those of a library that it started from."""
        self.steps = 0
        """All that it has taken, but for those of the task under way."""

    def begin(
        self,
        name: str,
        steps: int,
        spaces: Spaces,
        scoring: Scoring,
        scaling: Scaling | None = None,
    ) -> None:
        layouts, index = (spaces.observations, spaces.actions), len(self.learned)
        task = Announced(name, index, self.steps, steps, *layouts, scoring, spaces.picture, scaling)
        self._open(StreamState(task, stream(self.core.seed, "survey", name)))

    def end(self) -> None:
        """Store the task's policy in the library."""
        current, core, settings = self.stream, self.core, self._settings
        assert current is not None
        score, mean_return = current.finish()
        core.method.finish_task()
        trial = Trial(
            recipe=None,
            folder=None,
            seed=core.seed,
            episodes=settings.eval_episodes,
            max_steps=settings.eval_max_steps,
        )
        core.store(self.learned, trial, score, mean_return)
        core.end_task()
        self.learned = [*self.learned, current.state.task.name]
        self.steps, self.stream = self.steps + current.state.steps, None

    def get_state(self) -> dict[str, Any]:
        return {
            "core": self.core.get_state(),
            "learned": self.learned,
            "steps": self.steps,
            "stream": self.stream.state if self.stream else None,
        }

    def set_state(self, state: dict[str, Any]) -> None:
        self.core.set_state(state["core"])
        self.learned, self.steps = state["learned"], state["steps"]
        if state["stream"]:
            self._open(state["stream"])

    def _open(self, state: StreamState) -> None:
        self.stream = Stream(self.core, self._settings, state)
