"""Several copies of a task's environment, stepped together for training, and resumable."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from repertoire.core.records import Record
from repertoire.core.seeds import training_seed
from repertoire.tasks.adapter import Adapter
from repertoire.tasks.stepping import Step, Stepper, fault
from repertoire.tasks.task import Task


@dataclass(frozen=True)
class Experience(Record):
    """Consecutive steps of each lane. Every array starts with (steps, lanes).

    A row's next observation is the true one: at an episode's end it is the last, not the first of
    the next episode.
    """

    features: np.ndarray
    """The observation, flattened but not scaled."""
    next_features: np.ndarray
    actions: np.ndarray
    """(steps, lanes, entries), in the network's terms."""
    rewards: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    returns: np.ndarray
    """The episode's return so far."""
    successes: np.ndarray
    """Whether the episode has succeeded so far."""

    @property
    def ended(self) -> np.ndarray:
        return self.terminated | self.truncated

    @classmethod
    def join(cls, parts: Sequence["Experience"]) -> "Experience":
        if len(parts) == 1:
            return parts[0]
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))


@dataclass
class Episode(Record):
    """An episode under way. Its seed and actions are enough to play it again."""

    seed: int
    features: np.ndarray
    actions: list[list[float]] = field(default_factory=list)
    total: float = 0.0
    success: bool = False

    def add(self, action: list[float], step: Step) -> None:
        self.actions.append(action)
        self.features = step.features
        self.total += step.reward
        self.success |= step.success


@dataclass
class LanesState(Record):
    rng: np.random.Generator
    episodes: list[Episode] = field(default_factory=list)
    steps: int = 0


class Lanes:
    def __init__(self, task: Task, adapter: Adapter, count: int, state: LanesState) -> None:
        """Start `count` episodes, or replay those that `state` has under way."""
        self.task, self.adapter, self.state = task, adapter, state
        self.restarted = False
        """Whether an episode could not be replayed, and began again."""
        try:
            self._envs = [Stepper(task.make()) for _ in range(count)]
            if state.episodes:
                state.episodes = list(map(self._replay, self._envs, state.episodes))
            else:
                state.episodes = [self._begin(env) for env in self._envs]
        except Exception as error:
            raise fault(task.name, f"step {state.steps}", error)  # noqa: B904

    def collect(self, steps: int, act: Callable[[np.ndarray], np.ndarray]) -> Experience:
        """Take `steps` in every lane. `act` maps (lanes, inputs) to (lanes, entries)."""
        episodes, features, actions, rows = self.state.episodes, [], [], []
        for _ in range(steps):
            features.append(np.array([episode.features for episode in episodes]))
            actions.append(act(self.adapter.inputs(features[-1])))
            for lane, action in enumerate(actions[-1].tolist()):
                self.state.steps += 1
                env, episode = self._envs[lane], episodes[lane]
                try:
                    step = env.step(action)
                    if step.terminated or step.truncated:
                        episodes[lane] = self._begin(env)
                except Exception as error:
                    raise fault(self.task.name, f"step {self.state.steps}", error)  # noqa: B904
                episode.add(action, step)
                rows.append((*step[:-1], episode.total, episode.success))
        columns = map(np.array, zip(*rows, strict=True))
        following, *outcomes = (c.reshape(steps, len(episodes), *c.shape[1:]) for c in columns)
        return Experience(np.array(features), following, np.array(actions), *outcomes)

    def close(self) -> None:
        for env in self._envs:
            env.env.close()

    def _begin(self, env: Stepper) -> Episode:
        seed = training_seed(self.state.rng)
        return Episode(seed, env.reset(seed))

    def _replay(self, env: Stepper, saved: Episode) -> Episode:
        again = Episode(saved.seed, env.reset(saved.seed))
        for action in saved.actions:
            step = env.step(action)
            again.add(action, step)
            if step.terminated or step.truncated:
                break
        else:
            if again.total == saved.total and np.array_equal(again.features, saved.features):
                return again
        self.restarted = True
        return self._begin(env)
