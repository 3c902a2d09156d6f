"""Cloning a task's demonstrations and teacher into an agent, before it learns by itself."""

import contextlib

import numpy as np

from repertoire.agent.core import AgentCore
from repertoire.core.seeds import child, stream
from repertoire.library.policy import Policy
from repertoire.tasks.lanes import Experience, Lanes, LanesState
from repertoire.tasks.task import Task
from repertoire.teaching.cloning import Examples, clone
from repertoire.teaching.demonstrations import read_demonstrations
from repertoire.teaching.teachers import Teacher

_ROUNDS, _MOST_STEPS, _SHARE = 4, 16_384, 0.25
"""A teacher has so many rounds, which take so many steps in all, or that share of the budget."""
_UPDATES_PER_EXAMPLE, _LEAST_UPDATES, _MOST_UPDATES = 4, 4000, 32_000


def teach(agent: AgentCore, task: Task) -> int:
    """Teach the task that has just begun, and return the environment steps that it took."""
    lesson, steps = _Lesson(agent), 0
    if task.demonstrations is not None:
        features, actions, experience = read_demonstrations(task.demonstrations, lesson.adapter)
        lesson.study(features, actions, experience, lesson.updates(len(actions)))
    if task.teacher is not None:
        steps = max(min(_MOST_STEPS, int(_SHARE * agent.progress.task.steps)) // _ROUNDS, 1)
        lesson.follow(task, steps)
    lesson.finish()
    return _ROUNDS * steps


class _Lesson:
    def __init__(self, agent: AgentCore) -> None:
        self._agent, self.adapter = agent, agent.progress.task.adapter
        self._rng = stream(agent.seed, "teaching", agent.progress.task.name)
        self._examples: list[Examples] = []
        self._experience: list[Experience] = []

    def updates(self, examples: int) -> int:
        """A mask needs many to fit closely, and convolutions make each of them dear."""
        most = _LEAST_UPDATES if self.adapter.sizes.encoder else _MOST_UPDATES
        return int(np.clip(_UPDATES_PER_EXAMPLE * examples, _LEAST_UPDATES, most))

    def study(
        self, features: np.ndarray, actions: np.ndarray, steps: Experience | None, updates: int
    ) -> None:
        """Add examples, and train on all so far."""
        adapter, models = self.adapter, self._agent.method.models
        legal = adapter.legal(features)
        allowed = np.tile(adapter.allowed, (len(actions), *[1] * adapter.allowed.ndim))
        inputs = adapter.inputs(features)
        self._examples.append(Examples(inputs, allowed if legal is None else legal, actions))
        self._experience += [steps] if steps else []
        examples = Examples(*map(np.concatenate, zip(*self._examples, strict=True)))
        traits = self._agent.design.learner.traits
        models["actor"] = clone(models["actor"], examples, traits, updates, self._rng)

    def follow(self, task: Task, steps: int) -> None:
        """The teacher acts first. Then it corrects the pupil's own states (Ross et al. 2011)."""
        teacher, seen = Teacher(task, self.adapter), list[np.ndarray]()
        pupil: Policy | None = None

        def act(features: np.ndarray) -> np.ndarray:
            seen.append(features)
            return np.clip(pupil.choose(features), -1, highest) if pupil else teacher(features)

        highest = max(self.adapter.sizes.choices, 1)
        state = LanesState(child(self._rng))
        with contextlib.closing(Lanes(task, self.adapter, 1, state)) as lanes:
            for _ in range(_ROUNDS):
                experience = lanes.collect(steps, act)
                features = np.concatenate(seen[-steps:])
                advice = teacher(features) if pupil else experience.actions[:, 0]
                self.study(features, advice, experience, self.updates(_ROUNDS * steps) // _ROUNDS)
                pupil = self._agent.acting(self._agent.method.policy(), self.adapter)

    def finish(self) -> None:
        if self._experience:
            self._agent.learner.absorb(self._agent.trainee, self._experience)
