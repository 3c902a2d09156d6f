"""What a task is like, found by trying it with random actions before any training."""

import contextlib
import functools
import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np

from repertoire.core.errors import InputError
from repertoire.core.names import describe
from repertoire.core.seeds import stream, training_seed
from repertoire.tasks.actions import ActionLayout
from repertoire.tasks.adapter import Adapter
from repertoire.tasks.episodes import Scoring, play
from repertoire.tasks.observations import ObservationLayout
from repertoire.tasks.scaling import Scaling
from repertoire.tasks.stepping import Stepper, fault
from repertoire.tasks.tabular import Table, Tabular, explore
from repertoire.tasks.task import Task

PROBE_STEPS = 1000
RANDOM_EPISODES = 20


@dataclass(frozen=True)
class Survey:
    """What one short trial shows."""

    observations: ObservationLayout
    actions: ActionLayout
    spaces: str
    scaling: Scaling
    first_features: np.ndarray
    threshold: float | None
    tabular: bool
    code: tuple[type, ...]
    """The classes of the environment and its wrappers."""


@dataclass(frozen=True)
class CheckedTask:
    """A task that has been tried, and fitted to a run's networks."""

    task: Task
    survey: Survey
    adapter: Adapter
    notices: tuple[str, ...]


def survey(task: Task, observation_scale: float | None) -> Survey:
    """Build the task and step it. The trial is the same for every seed and method."""
    rng = stream(0, "survey")
    seen: list[np.ndarray] = []
    try:
        with contextlib.closing(task.make()) as env:
            stepper, tabular = Stepper(env), _is_tabular(task, env)
            if callable(task.env) and _returns_same_object(task, env):
                raise InputError("its function must build a new environment each time")
            if task.score == "optimal" and not tabular:
                raise InputError("`score: optimal` is for the built-in environments, unwrapped")
            measured = observation_scale is None
            while len(seen) < (PROBE_STEPS if measured else 3):
                seen.append(stepper.reset(training_seed(rng)))
                # Long episodes are cut, so that the trial sees several starts.
                for _ in range(PROBE_STEPS // 5 if measured else 2):
                    step = stepper.step(stepper.actions.sample(rng))
                    seen.append(step.features)
                    if step.terminated or step.truncated:
                        break
            layout = stepper.observations
            return Survey(
                layout,
                stepper.actions,
                spaces=f"observations {_brief(env.observation_space)}, "
                f"actions {_brief(env.action_space)}",
                scaling=Scaling.measure(layout, np.stack(seen))
                if observation_scale is None
                else Scaling.fixed(layout.size, observation_scale),
                first_features=seen[0],
                threshold=env.unwrapped.spec.reward_threshold if env.unwrapped.spec else None,
                tabular=tabular,
                code=_classes(env),
            )
    except Exception as error:
        where = f"step {len(seen)} of a random trial" if seen else "while being built"
        raise fault(task.name, where, error)  # noqa: B904


def scoring_of(task: Task, found: Survey, max_steps: int) -> Scoring:
    if task.score == "success":
        return Scoring(success=True)
    if isinstance(task.score, tuple):
        return Scoring(task.score)
    if found.tabular:
        return Scoring((0.0, table_of(task).best_return))
    if found.threshold is None:
        return Scoring()
    rng = stream(0, "random return")
    seeds = [training_seed(rng) for _ in range(RANDOM_EPISODES)]
    low = float(play(task, _RandomActor(found.actions, rng), seeds, max_steps).returns.mean())
    return Scoring((low, float(found.threshold)) if low < found.threshold else None)


def table_of(task: Task) -> Table:
    return _explored(task.env, json.dumps(describe(dict(task.kwargs))))


@functools.lru_cache(maxsize=4)
def _explored(env: str, kwargs: str) -> Table:
    with contextlib.closing(Task(env, kwargs=json.loads(kwargs)).make()) as made:
        assert isinstance(made.unwrapped, Tabular)
        return explore(made.unwrapped)


def _is_tabular(task: Task, env: gym.Env[Any, Any]) -> bool:
    """Tables serve only the built-in environments with nothing around them."""
    bare = not task.wrappers and "max_episode_steps" not in task.kwargs
    ours = isinstance(task.env, str) and task.env.startswith("repertoire/")
    return bare and ours and isinstance(env.unwrapped, Tabular)


def _returns_same_object(task: Task, env: gym.Env[Any, Any]) -> bool:
    with contextlib.closing(task.make()) as another:
        return another.unwrapped is env.unwrapped


def _classes(env: gym.Env[Any, Any]) -> tuple[type, ...]:
    return (type(env), *(_classes(env.env) if isinstance(env, gym.Wrapper) else ()))


def _brief(space: gym.Space[Any]) -> str:
    if isinstance(space, gym.spaces.Dict):
        return f"Dict({', '.join(f'{key}: {_brief(part)}' for key, part in space.items())})"
    if isinstance(space, gym.spaces.Tuple):
        return f"Tuple({', '.join(map(_brief, space))})"
    if isinstance(space, gym.spaces.Discrete | gym.spaces.MultiDiscrete):
        return str(space)
    return f"{type(space).__name__}{space.shape or ''}"


@dataclass
class _RandomActor:
    actions: ActionLayout
    rng: np.random.Generator

    def start(self, seeds: Sequence[int]) -> None:
        pass

    def act(self, features: np.ndarray, rewards: np.ndarray) -> np.ndarray:
        return np.stack([self.actions.sample(self.rng) for _ in features])
