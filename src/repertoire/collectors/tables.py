"""Rollouts from a task's table, inside `jit`."""

from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from repertoire.core.records import Record
from repertoire.learners.behaviour import Behaviour, Rollout, Tabulated, on_host
from repertoire.learners.model import AbstractModel, Prepared, forward, materialise, take
from repertoire.networks.distributions import distribution
from repertoire.networks.mlp import Array
from repertoire.tasks.adapter import Adapter
from repertoire.tasks.lanes import Experience
from repertoire.tasks.tabular import Table

_CHUNK = 64
_LEAST_STATES = 4096
"""Tables are padded to this, or a higher power of two, so that one compilation serves them all."""

_Lanes = tuple[Array, Array, Array]
"""The fields of a `TableState`."""


@dataclass
class TableState(Record):
    """Where each lane is in its episode. Every array is (lanes,)."""

    states: np.ndarray
    clocks: np.ndarray
    returns: np.ndarray

    @classmethod
    def start(cls, lanes: int) -> "TableState":
        return cls(
            np.zeros(lanes, np.int32), np.zeros(lanes, np.int32), np.zeros(lanes, np.float32)
        )


class _Rules(NamedTuple):
    next_state: Array
    reward: Array
    terminated: Array
    shows: Array
    time_limit: Array
    reward_decay: Array


class TableCollector:
    """The network is run once on each distinct observation, and a step is then a look-up."""

    restarted = False

    def __init__(self, table: Table, adapter: Adapter, state: TableState) -> None:
        self._adapter, self._state = adapter, state
        self._capacity = capacity = max(_LEAST_STATES, 1 << (len(table.shows) - 1).bit_length())
        rules = _Rules(
            _padded(table.next_state, capacity),
            _padded(table.reward.astype(np.float32), capacity),
            _padded(table.terminated, capacity),
            _padded(table.shows, capacity),
            np.int32(table.time_limit),
            np.float32(table.reward_decay),
        )
        self._rules = on_host(rules)
        features = np.stack([adapter.observations.encode(each) for each in table.observations])
        self._features = _padded(features, -(-len(features) // _CHUNK) * _CHUNK)
        self._prepared: Prepared = None

    def close(self) -> None:
        pass

    def collect(self, behaviour: Behaviour) -> Rollout:
        state, outputs = self._state, self._outputs(behaviour.actor)
        logits = _padded(outputs["policy"], self._capacity)
        lanes = state.states, state.clocks, state.returns
        lanes, steps = jax.device_get(
            _walk(self._rules, logits, self._adapter.allowed, lanes, behaviour.noise)
        )
        state.states, state.clocks, state.returns = lanes
        seen, seen_next, *outcomes = steps
        experience = Experience(self._features[seen], self._features[seen_next], *outcomes)
        return Rollout(behaviour, experience, Tabulated(self._prepared, outputs, seen, seen_next))

    def _outputs(self, actor: AbstractModel) -> dict[str, np.ndarray]:
        if self._prepared is None:
            self._prepared = actor.prepare(self._adapter.inputs(self._features))
        network = materialise(actor)
        chunks = (slice(first, first + _CHUNK) for first in range(0, len(self._features), _CHUNK))
        parts = jax.device_get([forward(network, take(self._prepared, c)) for c in chunks])
        return {head: np.concatenate([part[head] for part in parts]) for head in parts[0]}


@jax.jit
def _walk(
    rules: _Rules, logits: Array, allowed: Array, lanes: _Lanes, noise: Array
) -> tuple[_Lanes, tuple[Array, ...]]:
    def step(lanes: _Lanes, gumbel: Array) -> tuple[_Lanes, tuple[Array, ...]]:
        states, clocks, returns = lanes
        seen = rules.shows[states]
        actions = distribution(logits[seen], None, allowed[None]).sample(gumbel)
        move = states, actions[:, 0]
        states, clocks = rules.next_state[move], clocks + 1
        rewards = rules.reward[move] * (1 - rules.reward_decay * clocks)
        terminated, truncated = rules.terminated[move], clocks >= rules.time_limit
        lanes = states, clocks, returns + rewards
        outcome = rewards, terminated, truncated, lanes[-1], jnp.zeros_like(terminated)
        row = seen, rules.shows[states], actions, *outcome
        states, clocks, returns = (jnp.where(terminated | truncated, 0, each) for each in lanes)
        return (states, clocks, returns), row

    return jax.lax.scan(step, lanes, noise)


def _padded(array: np.ndarray, length: int) -> np.ndarray:
    padded = np.zeros((length, *array.shape[1:]), array.dtype)
    padded[: len(array)] = array
    return padded
