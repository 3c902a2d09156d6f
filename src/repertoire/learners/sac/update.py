"""The mathematics of soft actor-critic (Haarnoja et al. 2018), compiled in blocks of updates."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax

from repertoire.learners import optimising
from repertoire.learners.model import AbstractModel, Groups, Models, Prepared
from repertoire.learners.settings import SACSettings
from repertoire.networks.distributions import Gaussian
from repertoire.networks.mlp import AbstractNetwork, Array

CRITICS = ("critic1", "critic2")


class Batch(NamedTuple):
    inputs: Array
    next_inputs: Array
    actor_inputs: Prepared
    """The inputs as the actor prepared them."""
    next_actor_inputs: Prepared
    allowed: Array
    actions: Array
    rewards: Array
    terminated: Array
    noise: Array
    next_noise: Array


class Learned(NamedTuple):
    parameters: dict[str, Groups]
    """By role, and `temperature`, whose one group is its logarithm."""
    targets: dict[str, Groups]
    states: dict[str, optimising.States]


def policy_of(network: AbstractNetwork, inputs: Prepared, allowed: Array) -> Gaussian:
    outputs = network(inputs)
    return Gaussian(outputs["policy"], jnp.clip(outputs["log_std"], -20, 2), allowed)


def _value(critic: AbstractModel, inputs: Array, actions: Array) -> Array:
    return critic.network()(jnp.concatenate([inputs, actions], axis=-1))["value"][:, 0]


def _least_value(
    models: Models, critics: dict[str, Groups], inputs: Array, actions: Array
) -> Array:
    return jnp.minimum(
        *(_value(models[c].with_trainable(critics[c]), inputs, actions) for c in CRITICS)
    )


def _loss(
    parameters: dict[str, Groups],
    settings: SACSettings,
    models: Models,
    targets: dict[str, Groups],
    batch: Batch,
) -> tuple[Array, Array]:
    """The three losses in one. Each reaches only its own parameters."""
    held = jax.lax.stop_gradient(parameters)
    temperature = jnp.exp(held["temperature"]["log"])

    held_actor = models["actor"].with_trainable(held["actor"]).network()
    later = policy_of(held_actor, batch.next_actor_inputs, batch.allowed)
    next_actions, next_log_probability = later.squashed_sample(batch.next_noise)
    next_value = _least_value(models, targets, batch.next_inputs, next_actions)
    soft_value = next_value - temperature * next_log_probability
    target = batch.rewards + settings.discount * soft_value * ~batch.terminated
    critics = [models[role].with_trainable(parameters[role]) for role in CRITICS]
    errors = [_value(critic, batch.inputs, batch.actions) - target for critic in critics]
    penalty = sum(critic.penalty() for critic in critics)
    critic_loss = sum(jnp.mean(error**2) / 2 for error in errors) + penalty

    actor = models["actor"].with_trainable(parameters["actor"])
    policy = policy_of(actor.network(), batch.actor_inputs, batch.allowed)
    actions, log_probability = policy.squashed_sample(batch.noise)
    value = _least_value(models, held, batch.inputs, actions)
    actor_loss = jnp.mean(temperature * log_probability - value) + actor.penalty()

    shortfall = log_probability + settings.target_entropy * batch.allowed.sum(axis=-1)
    temperature_loss = -parameters["temperature"]["log"] * jax.lax.stop_gradient(shortfall).mean()
    terms = jnp.array([actor_loss, critic_loss, -log_probability.mean(), temperature, value.mean()])
    return actor_loss + critic_loss + temperature_loss, terms


def _optimisers(settings: SACSettings, model: AbstractModel | None) -> optimising.Choose:
    default = optax.adam(settings.learning_rate)
    return lambda group: default if model is None else model.optimiser(group) or default


@functools.partial(jax.jit, static_argnums=0)
def fresh_states(
    settings: SACSettings, models: Models, parameters: dict[str, Groups]
) -> dict[str, optimising.States]:
    return {
        role: optimising.fresh(_optimisers(settings, models.get(role)), groups)
        for role, groups in parameters.items()
    }


@functools.partial(jax.jit, static_argnums=0)
def train(
    settings: SACSettings, models: Models, learned: Learned, batches: Batch
) -> tuple[Learned, Array]:
    """One update per entry along the first axis of `batches`."""

    def step(learned: Learned, batch: Batch) -> tuple[Learned, Array]:
        gradients, terms = jax.grad(_loss, has_aux=True)(
            learned.parameters, settings, models, learned.targets, batch
        )
        parameters, states = {}, {}
        for role, groups in learned.parameters.items():
            model = models.get(role)
            choose = _optimisers(settings, model)
            updates, states[role] = optimising.descend(
                choose, groups, gradients[role], learned.states[role]
            )
            updates = updates if model is None else model.restrict(updates)
            parameters[role] = optax.apply_updates(groups, updates)
        critics = {role: parameters[role] for role in CRITICS}
        targets = optax.incremental_update(critics, learned.targets, settings.target_smoothing)
        return Learned(parameters, targets, states), terms

    learned, terms = jax.lax.scan(step, learned, batches)
    return learned, terms.mean(axis=0)
