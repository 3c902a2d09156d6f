"""Exploring a small deterministic environment into arrays, with no second copy of its rules."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

import numpy as np


@runtime_checkable
class Tabular(Protocol):
    """A deterministic Gymnasium environment with one start, whose state can be read and set.

    The clock is not part of the state. A reward paid on step t is multiplied by
    1 − `reward_decay`·t, and step `time_limit` truncates.
    """

    time_limit: int
    reward_decay: float
    action_space: Any

    def get_state(self) -> Hashable: ...

    def set_state(self, state: Any) -> None:
        """Jump to `state` and set the clock to 0."""

    def reset(self) -> tuple[Any, Any]: ...

    def step(self, action: int) -> tuple[Any, Any, bool, bool, Any]: ...


@dataclass(frozen=True)
class Table:
    """States are numbered breadth first, from the start at 0."""

    next_state: np.ndarray
    """(states, actions)"""
    reward: np.ndarray
    """(states, actions), before decay."""
    terminated: np.ndarray
    """(states, actions)"""
    shows: np.ndarray
    """(states,): the row of `observations` that each state shows."""
    observations: np.ndarray
    """The distinct observations."""
    distance: np.ndarray
    """(states,): the fewest steps from the start."""
    time_limit: int
    reward_decay: float

    @property
    def best_return(self) -> float:
        """The shortest path's return, where an episode pays once."""
        steps = self.distance[:, None] + 1
        return float((self.reward * (1 - self.reward_decay * steps)).max())


def explore(env: Tabular) -> Table:
    actions = range(env.action_space.n)
    first, _ = env.reset()
    # A state reached by ending the episode is never left, so it is kept apart from a live twin.
    states = [(env.get_state(), False)]
    numbers = {states[0]: 0}
    seen, distance, moves = [np.array(first)], [0], []
    for number, (state, ended) in enumerate(states):
        for action in actions:
            if ended:
                moves.append((number, 0.0, True))
                continue
            env.set_state(state)
            observation, reward, terminated, _, _ = env.step(action)
            reached = env.get_state(), terminated
            if reached not in numbers:
                numbers[reached] = len(states)
                states.append(reached)
                seen.append(np.array(observation))
                distance.append(distance[number] + 1)
            moves.append((numbers[reached], reward / (1 - env.reward_decay), terminated))
    next_state, rewards, ends = np.array(moves).reshape(len(states), -1, 3).transpose(2, 0, 1)
    observations, shows = np.unique(seen, axis=0, return_inverse=True)
    return Table(
        next_state=next_state.astype(np.int32),
        reward=rewards,
        terminated=ends.astype(bool),
        shows=shows.astype(np.int32),
        observations=observations,
        distance=np.array(distance),
        time_limit=env.time_limit,
        reward_decay=env.reward_decay,
    )
