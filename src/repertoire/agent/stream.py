"""One task, a step at a time: the steps that fix its scaling, then training and validation."""

from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from repertoire.agent.core import AgentCore
from repertoire.agent.turns import Turns, Validation
from repertoire.core.records import ADDED, Record
from repertoire.core.seeds import stream
from repertoire.learners.behaviour import Behaviour, Rollout
from repertoire.library.policy import Policy
from repertoire.methods.base import CurrentTask
from repertoire.tasks.actions import ActionLayout
from repertoire.tasks.adapter import Adapter
from repertoire.tasks.episodes import Actor, Scoring
from repertoire.tasks.holding import RELEASED, Hold
from repertoire.tasks.images import Picture
from repertoire.tasks.lanes import Experience
from repertoire.tasks.observations import ObservationLayout
from repertoire.tasks.profile import PROBE_STEPS
from repertoire.tasks.protocol import RunSettings
from repertoire.tasks.scaling import Scaling
from repertoire.tasks.stepping import Step

_TRUNCATED = [each.name for each in fields(Experience)].index("truncated")
_RECENT_EPISODES = 10
"""So many of the last training episodes give the score and return that the library records."""


@dataclass(frozen=True)
class Announced(Record):
    """What an agent is told of a task."""

    name: str
    index: int
    start: int
    """The steps that were taken before it."""
    steps: int
    observations: ObservationLayout
    actions: ActionLayout
    scoring: Scoring
    picture: Picture | None = None
    scaling: Scaling | None = None
    """If it has one already, no steps are spent on measuring it."""


@dataclass
class Tally(Record):
    """An episode so far."""

    total: float = 0.0
    success: bool = False
    length: int = 0


@dataclass
class StreamState(Record):
    task: Announced
    rng: np.random.Generator
    """For the random actions at the start."""
    steps: int = 0
    surveyed: list[np.ndarray] = field(default_factory=list)
    """The observations of those random steps, until they have fixed the scaling."""
    features: np.ndarray | None = None
    """The observation that the episode has reached."""
    action: np.ndarray | None = None
    """The action whose outcome is awaited."""
    episode: Tally = field(default_factory=Tally)
    recent: list[Tally] = field(default_factory=list)
    behaviour: Behaviour | None = None
    rows: list[list[Any]] = field(default_factory=list)
    """The behaviour's steps so far, each with the fields of an `Experience`."""
    turns: Turns = field(default_factory=Turns)
    hold: Hold = field(default=RELEASED, metadata=ADDED)
    """Of the policy that is being validated."""


class Stream:
    """Gathers single steps into the rollouts that `core` learns from."""

    def __init__(self, core: AgentCore, settings: RunSettings, state: StreamState) -> None:
        self._core, self._settings, self.state = core, settings, state
        self._validating: tuple[Validation, Policy] | None = None

    def act(self, features: np.ndarray) -> np.ndarray:
        """The network's action."""
        state, size = self.state, self.state.task.observations.size
        reached = state.features if state.episode.length else None
        if reached is not None and not np.array_equal(features[:size], reached[:size]):
            self._abandon_episode()
        state.features = features
        if not self._core.in_task:
            state.surveyed.append(features[:size])
            if state.steps < self._survey_steps:
                state.action = state.task.actions.sample(state.rng, features[size:])
                return state.action
            self._begin_training()
        if state.turns.validation:
            policy = self._greedy(state.turns.validation)
            hold = state.hold if state.episode.length else RELEASED
            (state.action,), state.hold = policy.act_after(hold, features[None])
            return state.action
        if state.behaviour is None:
            (state.behaviour,) = self._core.behaviours()
        adapter, row = state.behaviour.adapter, features[None]
        state.action = state.behaviour.act(
            len(state.rows), adapter.inputs(row), adapter.legal(row)
        )[0]
        return state.action

    def observe(self, step: Step) -> None:
        state, episode, ended = self.state, self.state.episode, step.terminated or step.truncated
        features, action = state.features, state.action
        assert features is not None
        assert action is not None
        state.features, state.action, state.steps = step.features, None, state.steps + 1
        episode.total += step.reward
        episode.success |= bool(step.success)
        episode.length += 1
        if ended:
            state.episode = Tally()
        if not self._core.in_task:
            state.surveyed += [step.features[: state.task.observations.size]] if ended else []
        elif state.turns.validation:
            self._validate(state.turns.validation, episode, ended)
        else:
            outcome = step.reward, step.terminated, step.truncated, episode.total, episode.success
            adapter, states = self._core.progress.task.adapter, (features, step.features)
            state.rows.append(
                [*map(adapter.kept, states), action, *outcome, *map(adapter.legal, states)]
            )
            if ended:
                state.recent = [*state.recent, episode][-_RECENT_EPISODES:]
            self._train(ended)

    def acting(self) -> Actor | None:
        """What it would do now if it did not explore; None while its actions are still random."""
        core, validation = self._core, self.state.turns.validation
        if validation:
            return self._greedy(validation)
        if not core.in_task:
            return None
        return core.acting(core.trainee.policy(), core.progress.task.adapter)

    def finish(self) -> tuple[float | None, float]:
        """Give the method its last turns, and return the recent episodes' score and mean return."""
        state = self.state
        if not self._core.in_task:
            self._begin_training()
        state.turns.take(self._core, 0, between_episodes=False)
        self._core.progress.step = state.task.start + state.steps - self._core.progress.start
        episodes = state.recent or [state.episode]
        returns = np.array([episode.total for episode in episodes])
        successes = np.array([episode.success for episode in episodes])
        score = state.task.scoring(returns, successes) if state.recent else None
        return score, float(returns.mean())

    @property
    def _survey_steps(self) -> int:
        given = self._settings.observation_scale or self._settings.units or self.state.task.scaling
        return 0 if given else min(PROBE_STEPS, self.state.task.steps // 4)

    def _begin_training(self) -> None:
        core, state, task = self._core, self.state, self.state.task
        seen = np.stack(state.surveyed or [np.zeros(task.observations.size, np.float32)])
        sizes = core.library.manifest.sizes
        scaling = task.scaling or self._scaling(seen)
        layouts, hold = (task.observations, task.actions), core.design.learner_settings.hold
        adapter = Adapter(*layouts, scaling, sizes, task.index, task.picture, hold)
        budget = task.steps - state.steps
        current = CurrentTask(
            task.name, task.index, budget, adapter, task.scoring, adapter.inputs(seen[:1])
        )
        rng = stream(core.seed, "learner", task.name)
        core.begin_task(current, [], task.start + state.steps, rng)
        state.surveyed = []

    def _scaling(self, seen: np.ndarray) -> Scaling:
        task, library = self.state.task, self._core.library
        earlier = (library.details(name).adapter.scaling for name in library.tasks)
        return self._settings.scaling(task.name, Scaling.measure(task.observations, seen), earlier)

    def _train(self, ended: bool) -> None:
        state, turns = self.state, self.state.turns
        assert state.behaviour is not None
        turn = None
        if len(state.rows) == len(state.behaviour.noise):
            rollout = Rollout(state.behaviour, _experience(state.rows, state.behaviour.adapter))
            state.behaviour, state.rows = None, []
            turn = self._core.learn([rollout])
        is_next = turn is not None and not turns.waiting
        turns.waiting += [turn] if turn else []
        limit = self._settings.eval_max_steps
        # An episode that never ends would keep the method waiting for ever.
        if not ended and state.episode.length >= limit:
            turns.take(self._core, 0, between_episodes=False)
        elif is_next or ended:
            turns.take(self._core, limit, between_episodes=ended)

    def _validate(self, validation: Validation, episode: Tally, ended: bool) -> None:
        turns = self.state.turns
        self._core.progress.step += 1
        if ended:
            turns.count_episode(episode.total, episode.success, episode.length)
        elif episode.length >= validation.max_steps:
            turns.answer(None)
        if turns.validation is None:
            turns.take(self._core, self._settings.eval_max_steps, between_episodes=ended)

    def _abandon_episode(self) -> None:
        """The environment was reset before its episode ended, which counts as a truncation."""
        state = self.state
        if state.rows and not state.turns.validation:
            state.rows[-1][_TRUNCATED] = True
        state.episode = Tally()
        if state.turns.waiting and not state.turns.validation:
            state.turns.take(self._core, self._settings.eval_max_steps, between_episodes=True)

    def _greedy(self, validation: Validation) -> Policy:
        if self._validating is None or self._validating[0] is not validation:
            adapter = self._core.progress.task.adapter
            self._validating = validation, self._core.acting(validation.policy, adapter)
        return self._validating[1]


def _experience(rows: list[list[Any]], adapter: Adapter) -> Experience:
    *columns, legal, next_legal = zip(*rows, strict=True)
    # A user may give a mask at only some steps.
    if any(mask is not None for mask in legal + next_legal):
        for masks in legal, next_legal:
            columns.append(tuple(adapter.allowed if mask is None else mask for mask in masks))
    return Experience(*(np.array(column)[:, None] for column in columns))
