"""The mathematics of `fast-sac`: multi-step targets, and blocks of compiled updates."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from repertoire.learners import optimising
from repertoire.learners.fast_sac.settings import FastSACSettings
from repertoire.learners.model import AbstractModel, Groups, Models, Prepared, take
from repertoire.learners.sac.update import Learned
from repertoire.networks.distributions import Gaussian
from repertoire.networks.mlp import AbstractNetwork, Array


class Batch(NamedTuple):
    """Arrays start with (actor updates, 2, rows): each has two updates of the critic."""

    inputs: Array
    next_inputs: Array
    actor_inputs: Prepared
    next_actor_inputs: Prepared
    allowed: Array
    actions: Array
    rewards: Array
    """The discounted sum up to `next_inputs`."""
    discounts: Array
    """Of the value at `next_inputs`; 0 after a termination."""
    noise: Array
    next_noise: Array


class Lookahead(NamedTuple):
    """Arrays are (steps, lanes)."""

    rewards: np.ndarray
    discounts: np.ndarray
    last: np.ndarray
    """The step whose next observation the sum reaches."""


def look_ahead(
    rewards: np.ndarray, terminated: np.ndarray, ended: np.ndarray, discount: float, steps: int
) -> Lookahead:
    """Sum each step's next `steps` rewards, or those up to the end of its episode or rollout."""
    count, lanes = rewards.shape
    last, lane = np.arange(count)[:, None].repeat(lanes, axis=1), np.arange(lanes)
    total, discounts = rewards.astype(np.float64), np.full(rewards.shape, discount)
    for _ in range(steps - 1):
        goes_on = ~ended[last, lane] & (last + 1 < count)
        last = last + goes_on
        total = total + goes_on * discounts * rewards[last, lane]
        discounts = np.where(goes_on, discounts * discount, discounts)
    return Lookahead(total, discounts * ~terminated[last, lane], last)


def bounded_log_std(raw: Array) -> Array:
    """From −5 to 2, with a gradient everywhere."""
    return 3.5 * raw.__array_namespace__().tanh(raw) - 1.5


def _sample(
    actor: AbstractNetwork, inputs: Prepared, allowed: Array, noise: Array
) -> tuple[Array, Array]:
    outputs = actor(inputs)
    policy = Gaussian(outputs["policy"], bounded_log_std(outputs["log_std"]), allowed)
    return policy.squashed_sample(noise)


def _values(models: Models, critics: dict[str, Groups], inputs: Array, actions: Array) -> Array:
    """(critics, rows)"""
    pairs = jnp.concatenate([inputs, actions], axis=-1)
    networks = (models[role].with_trainable(groups).network() for role, groups in critics.items())
    return jnp.stack([network(pairs)["value"][:, 0] for network in networks])


def _optimisers(settings: FastSACSettings, role: str, models: Models) -> optimising.Choose:
    if role == "temperature":
        return lambda group: optax.adam(settings.temperature_rate)
    decay = 0.0 if role == "actor" else settings.weight_decay
    default = optax.adamw(settings.learning_rate, weight_decay=decay)
    return lambda group: models[role].optimiser(group) or default


@functools.partial(jax.jit, static_argnums=0)
def fresh_states(
    settings: FastSACSettings, models: Models, parameters: dict[str, Groups]
) -> dict[str, optimising.States]:
    return {
        role: optimising.fresh(_optimisers(settings, role, models), groups)
        for role, groups in parameters.items()
    }


def _descend(
    settings: FastSACSettings, models: Models, learned: Learned, gradients: dict[str, Groups]
) -> Learned:
    """Move the roles that have `gradients`."""
    parameters, states = dict(learned.parameters), dict(learned.states)
    for role, gradient in gradients.items():
        choose = _optimisers(settings, role, models)
        updates, states[role] = optimising.descend(choose, parameters[role], gradient, states[role])
        updates = models[role].restrict(updates) if role in models else updates
        parameters[role] = optax.apply_updates(parameters[role], updates)
    return Learned(parameters, learned.targets, states)


def _critic_loss(
    critics: dict[str, Groups],
    models: Models,
    learned: Learned,
    actor: AbstractNetwork,
    batch: Batch,
) -> Array:
    actions, log_probability = _sample(
        actor, batch.next_actor_inputs, batch.allowed, batch.next_noise
    )
    later = _values(models, learned.targets, batch.next_inputs, actions).min(axis=0)
    temperature = jnp.exp(learned.parameters["temperature"]["log"])
    target = batch.rewards + batch.discounts * (later - temperature * log_probability)
    errors = _values(models, critics, batch.inputs, batch.actions) - target
    penalties = (models[role].with_trainable(groups).penalty() for role, groups in critics.items())
    return jnp.mean(errors**2) + sum(penalties)


def _actor_loss(
    groups: Groups, models: Models, learned: Learned, batch: Batch
) -> tuple[Array, Array]:
    actor: AbstractModel = models["actor"].with_trainable(groups)
    actions, log_probability = _sample(
        actor.network(), batch.actor_inputs, batch.allowed, batch.noise
    )
    critics = {role: learned.parameters[role] for role in learned.targets}
    value = _values(models, critics, batch.inputs, actions).min(axis=0)
    temperature = jnp.exp(learned.parameters["temperature"]["log"])
    return jnp.mean(temperature * log_probability - value) + actor.penalty(), log_probability


@functools.partial(jax.jit, static_argnums=0)
def train(
    settings: FastSACSettings, models: Models, learned: Learned, batches: Batch
) -> tuple[Learned, Array]:
    def step(learned: Learned, pair: Batch) -> tuple[Learned, Array]:
        actor = models["actor"].with_trainable(learned.parameters["actor"]).network()
        for batch in take(pair, 0), take(pair, 1):
            critics = {role: learned.parameters[role] for role in learned.targets}
            critic_loss, gradients = jax.value_and_grad(_critic_loss)(
                critics, models, learned, actor, batch
            )
            learned = _descend(settings, models, learned, gradients)
        (actor_loss, log_probability), gradient = jax.value_and_grad(_actor_loss, has_aux=True)(
            learned.parameters["actor"], models, learned, batch
        )
        shortfall = jnp.mean(log_probability + settings.target_entropy * batch.allowed.sum(axis=-1))
        gradients = {"actor": gradient, "temperature": {"log": -shortfall}}
        learned = _descend(settings, models, learned, gradients)
        critics = {role: learned.parameters[role] for role in learned.targets}
        targets = optax.incremental_update(critics, learned.targets, settings.target_smoothing)
        temperature = jnp.exp(learned.parameters["temperature"]["log"])
        terms = jnp.array([actor_loss, critic_loss, -log_probability.mean(), temperature])
        return learned._replace(targets=targets), terms

    learned, terms = jax.lax.scan(step, learned, batches)
    return learned, terms.mean(axis=0)
