"""Collecting PPO's rollouts, from a table inside `jit` or from Gymnasium environments."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from repertoire.core.records import Record
from repertoire.learners.base import ActiveTask
from repertoire.learners.model import AbstractModel, materialise
from repertoire.networks.distributions import distribution, sampler
from repertoire.networks.mlp import AbstractNetwork, Array
from repertoire.tasks.lanes import Experience, Lanes, LanesState
from repertoire.tasks.profile import table_of

_CHUNK = 64
_LEAST_STATES = 4096
"""Tables are padded to this, or a higher power of two, so that one compilation serves them all."""


class Rollout(NamedTuple):
    experience: Experience
    inputs: Any
    """As the model prepared them, (steps × lanes, …)."""
    policy: Array
    """Logits or means, (steps × lanes, outputs)."""
    values: Array
    """(steps, lanes)"""
    next_values: Array
    shown: np.ndarray | None = None
    """In a table, the number of each row's observation."""


@jax.jit
def forward(network: AbstractNetwork, inputs: Any) -> dict[str, Array]:
    return network(inputs)


def on_host(tree: Any) -> Any:
    """On the CPU. Acting is a long chain of tiny steps, each too short to repay a trip to a GPU."""
    return jax.device_put(tree, jax.local_devices(backend="cpu")[0])


def take(tree: Any, index: Any) -> Any:
    return jax.tree.map(lambda leaf: leaf[index], tree)


class GymRollouts:
    def __init__(self, active: ActiveTask, lanes: int, state: LanesState) -> None:
        self._lanes = Lanes(active.task, active.adapter, lanes, state)
        self.restarted, self.close = self._lanes.restarted, self._lanes.close

    def collect(self, model: AbstractModel, log_std: Array, noise: np.ndarray) -> Rollout:
        adapter, prepare = self._lanes.adapter, model.prepare
        # In NumPy: on so few rows, calling compiled code would cost more than the network.
        built, log_std = jax.device_get((materialise(model), log_std))
        network, acted = jax.tree.map(np.asfortranarray, built).function(), []
        sample = sampler(log_std, adapter.allowed, noise)

        def act(inputs: np.ndarray) -> np.ndarray:
            acted.append(network(prepare(inputs)))
            return sample(acted[-1]["policy"])

        experience = self._lanes.collect(len(noise), act)
        policy = np.concatenate([outputs["policy"] for outputs in acted])
        values = np.stack([outputs["value"][:, 0] for outputs in acted])
        # A step's next value is the next step's, unless the episode or the rollout ends there.
        next_values, unseen = np.roll(values, -1, axis=0), experience.ended
        unseen[-1] = True
        following = prepare(adapter.inputs(experience.next_features[unseen]))
        next_values[unseen] = network(following)["value"][:, 0]
        inputs = prepare(adapter.inputs(experience.features.reshape(values.size, -1)))
        return Rollout(experience, inputs, policy, values, next_values)


@dataclass
class TableState(Record):
    """Per lane."""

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


class TableRollouts:
    """The network is run once on each distinct observation, and a step is then a look-up."""

    restarted = False

    def __init__(self, active: ActiveTask, state: TableState) -> None:
        table = table_of(active.task)
        self._adapter, self._state = active.adapter, state
        self._capacity = max(_LEAST_STATES, 1 << (len(table.shows) - 1).bit_length())
        arrays = table.next_state, table.reward.astype(np.float32), table.terminated, table.shows
        padded = (_padded(array, self._capacity) for array in arrays)
        clock = np.int32(table.time_limit), np.float32(table.reward_decay)
        self._rules = on_host(_Rules._make((*padded, *clock)))
        features = np.stack([self._adapter.observations.encode(o) for o in table.observations])
        self._features = _padded(features, -(-len(features) // _CHUNK) * _CHUNK)
        self._inputs = self._adapter.inputs(self._features)
        self._prepared: Any = None

    def close(self) -> None:
        pass

    def collect(self, model: AbstractModel, log_std: Array, noise: np.ndarray) -> Rollout:
        if self._prepared is None:
            self._prepared = model.prepare(self._inputs)
        network, state = materialise(model), self._state
        chunks = (slice(first, first + _CHUNK) for first in range(0, len(self._inputs), _CHUNK))
        outputs = jax.device_get([forward(network, take(self._prepared, c)) for c in chunks])
        policy, values = (
            np.concatenate([o[head] for o in outputs]) for head in ("policy", "value")
        )
        lanes = state.states, state.clocks, state.returns
        logits = _padded(policy, self._capacity)
        lanes, steps = jax.device_get(
            _walk(self._rules, logits, self._adapter.allowed, lanes, noise)
        )
        state.states, state.clocks, state.returns = lanes
        seen, seen_next, *outcomes = steps
        features = self._features[seen], self._features[seen_next]
        experience = Experience(*features, *outcomes)
        shown, estimates = seen.ravel(), (values[seen, 0], values[seen_next, 0])
        return Rollout(experience, take(self._prepared, shown), policy[shown], *estimates, shown)


@jax.jit
def _walk(rules: _Rules, logits: Array, allowed: Array, lanes: Any, noise: Array) -> Any:
    def step(lanes: Any, gumbel: Array) -> tuple[Any, Any]:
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
        return tuple(jnp.where(terminated | truncated, 0, value) for value in lanes), row

    return jax.lax.scan(step, lanes, noise)


def _padded(array: np.ndarray, length: int) -> np.ndarray:
    padded = np.zeros((length, *array.shape[1:]), array.dtype)
    padded[: len(array)] = array
    return padded
