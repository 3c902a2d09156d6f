"""Behavioural cloning: training any actor to take given actions."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from repertoire.learners.base import Traits
from repertoire.learners.model import AbstractModel, Groups, Prepared, take
from repertoire.networks.distributions import Categorical, policy_from
from repertoire.networks.mlp import Array

_BATCH, _BLOCK, _RATE = 256, 100, 1e-2
_LOG_STD = -1.5
_ENTROPY = 0.3
"""With `_LOG_STD`, it leaves the clone enough doubt to explore afterwards."""


class Examples(NamedTuple):
    inputs: Prepared
    allowed: Array
    actions: Array


def clone(
    actor: AbstractModel, examples: Examples, traits: Traits, updates: int, rng: np.random.Generator
) -> AbstractModel:
    """The learning rate falls to zero, so that a mask's gates settle."""
    examples = examples._replace(inputs=actor.prepare(examples.inputs))
    state = optax.scale_by_adam().init(actor.trainable)
    schedule = np.linspace(_RATE, 0, updates // _BLOCK * _BLOCK, dtype=np.float32)
    for rates in schedule.reshape(-1, _BLOCK):
        batches = take(examples, rng.integers(len(examples.actions), size=(_BLOCK, _BATCH)))
        groups, state = _train(traits, actor, state, batches, rates)
        actor = actor.with_trainable(groups)
    return actor


def _loss(groups: Groups, traits: Traits, actor: AbstractModel, batch: Examples) -> Array:
    actor = actor.with_trainable(groups)
    outputs = actor.network()(batch.inputs)
    policy = policy_from(outputs, batch.allowed, traits.spread)
    if isinstance(policy, Categorical):
        losses = -policy.log_probability(batch.actions) - _ENTROPY * policy.entropy()
    else:
        # Beyond a bound, any mean gives the same clipped action.
        beyond = (jnp.abs(batch.actions) >= 1) & (policy.mean * batch.actions > 1)
        taken = jnp.where(beyond, batch.actions, policy.mean)
        errors = ((jnp.tanh(policy.mean) if traits.squashed else taken) - batch.actions) ** 2
        losses = jnp.sum((errors + 0.01 * (policy.log_std - _LOG_STD) ** 2) * batch.allowed, -1)
    return losses.mean() + actor.penalty()


@functools.partial(jax.jit, static_argnums=0)
def _train(
    traits: Traits, actor: AbstractModel, state: optax.OptState, batches: Examples, rates: Array
) -> tuple[Groups, optax.OptState]:
    def step(carry: Any, given: tuple[Examples, Array]) -> tuple[Any, None]:
        (groups, state), (batch, rate) = carry, given
        gradients = jax.grad(_loss)(groups, traits, actor, batch)
        updates, state = optax.scale_by_adam().update(gradients, state)
        return (optax.tree.add_scale(groups, -rate, actor.restrict(updates)), state), None

    return jax.lax.scan(step, (actor.trainable, state), (batches, rates))[0]
