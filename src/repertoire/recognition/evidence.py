"""Steps in the form that forecasts read: narrow, unscaled and without padding."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from repertoire.core.records import Record
from repertoire.similarity.projection import narrowed
from repertoire.tasks.actions import ActionLayout
from repertoire.tasks.lanes import Experience
from repertoire.tasks.stepping import Step

SAMPLE_STEPS = 8192
"""A forecast is fitted to at most so many of a task's steps."""

Taken = tuple[np.ndarray, bool, np.ndarray, np.ndarray, float, np.ndarray]
"""One step, as the arguments of `Evidence.of`."""


class Evidence(NamedTuple):
    """A row per step."""

    causes: np.ndarray
    """The state, then the action."""
    effects: np.ndarray
    """The change of state, then the reward, which is NaN if it was not given."""
    is_first: np.ndarray
    """Whether the step starts an episode."""
    state: np.ndarray
    """A hash of the observation."""
    situation: np.ndarray
    """A hash of the previous observation and action, and of these."""
    outcome: np.ndarray
    """A hash of the next observation."""

    @classmethod
    def of(
        cls,
        layout: ActionLayout,
        previous: np.ndarray,
        is_first: np.ndarray,
        features: np.ndarray,
        actions: np.ndarray,
        rewards: np.ndarray,
        following: np.ndarray,
    ) -> "Evidence":
        """`previous` is the observation and action before. It is ignored on a first step."""
        encoded, states, state = layout.encode(actions), narrowed(features), _hashes(features)
        before = np.where(is_first, np.uint64(0), _hashes(previous))
        return cls(
            np.column_stack([states, encoded]),
            np.column_stack([narrowed(following) - states, rewards]),
            is_first,
            state,
            _mixed(np.column_stack([before, state, _hashes(encoded)])),
            _hashes(following),
        )

    @classmethod
    def within(cls, steps: Experience, layout: ActionLayout, rows: np.ndarray) -> "Evidence":
        """Some of a rollout's steps, counted across lanes from its second step."""
        before, lane = np.divmod(rows, steps.rewards.shape[1])
        now = before + 1, lane
        return cls.of(
            layout,
            np.hstack(
                [steps.features[before, lane], steps.actions[before, lane, : layout.entries]]
            ),
            steps.ended[before, lane],
            steps.features[now],
            steps.actions[now],
            steps.rewards[now],
            steps.next_features[now],
        )

    @classmethod
    def along(cls, steps: Sequence[Taken], layout: ActionLayout) -> "Evidence":
        return cls.of(layout, *map(np.array, zip(*steps, strict=True)))

    def rows(self, index: np.ndarray | slice) -> "Evidence":
        return Evidence(*(column[index] for column in self))


@dataclass
class Trail(Record):
    """Turns single calls of `act` and `observe` into the steps that evidence is made from."""

    previous: np.ndarray | None = None
    features: np.ndarray | None = None
    """Where the episode is; None between episodes."""
    action: np.ndarray | None = None

    def leads_to(self, features: np.ndarray) -> bool:
        """Whether `features` continue the episode, and do not start another."""
        return self.features is not None and np.array_equal(features, self.features)

    def act(self, features: np.ndarray, action: np.ndarray) -> None:
        if not self.leads_to(features):
            self.previous = None
        self.features, self.action = features, action

    def observe(self, step: Step, entries: int) -> Taken:
        """The task's own action has `entries`, and any others are padding."""
        features, previous = self.features, self.previous
        assert features is not None
        assert self.action is not None
        following = step.features[: len(features)]
        self.previous = np.concatenate([features, self.action[:entries]])
        self.features = None if step.terminated or step.truncated else following
        before = self.previous if previous is None else previous
        return before, previous is None, features, self.action, step.reward, following


def _hashes(rows: np.ndarray) -> np.ndarray:
    # Adding zero turns −0 into 0.
    return _mixed((rows.astype(np.float32) + np.float32(0)).view(np.uint32).astype(np.uint64))


def _mixed(words: np.ndarray) -> np.ndarray:
    return (words ^ (words >> np.uint64(15))) @ _multipliers(words.shape[1])


@functools.cache
def _multipliers(count: int) -> np.ndarray:
    # NumPy promises that `RandomState` gives the same numbers in every version.
    return np.random.RandomState(0).randint(2**64, size=count, dtype=np.uint64) | np.uint64(1)
