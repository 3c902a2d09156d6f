"""PPO's mathematics: from a rollout to training rows, and from those to an update."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax

from repertoire.learners import optimising
from repertoire.learners.model import AbstractModel, Groups, Minibatch, Replay, Rows, take
from repertoire.learners.ppo.advantages import accumulate, temporal_differences
from repertoire.learners.ppo.repeats import Repeats
from repertoire.learners.settings import PPOSettings
from repertoire.networks.distributions import distribution
from repertoire.networks.mlp import Array

STATISTICS = (
    "policy_loss",
    "value_loss",
    "entropy",
    "extra_loss",
    "kl",
    "clip_fraction",
    "gradient_norm",
)


class Minibatches(NamedTuple):
    """Arrays start with (minibatches,)."""

    order: Array
    """The numbers of each one's rows."""
    replay: Replay | None = None
    repeats: Repeats | None = None


@functools.partial(jax.jit, static_argnums=0)
def rows_of(
    settings: PPOSettings,
    policy: Array,
    log_std: Array,
    allowed: Array,
    actions: Array,
    values: Array,
    next_values: Array,
    rewards: Array,
    terminal: Array,
    ended: Array,
) -> Rows:
    discount, count = settings.discount, len(policy)
    differences = temporal_differences(rewards, values, next_values, terminal, discount)
    advantage = gain = accumulate(differences, ended, discount * settings.gae_lambda).ravel()
    if settings.value_target == "return":
        gain = accumulate(differences, ended, discount).ravel()
    actions = actions.reshape(count, -1)
    return Rows(
        inputs=None,
        allowed=jnp.broadcast_to(allowed, (count, *allowed.shape[1:])),
        actions=actions,
        log_probability=distribution(policy, log_std, allowed).log_probability(actions),
        policy=policy,
        log_std=jnp.broadcast_to(log_std, actions.shape),
        value=values.ravel(),
        advantage=(advantage - advantage.mean()) / (advantage.std() + settings.advantage_epsilon),
        target=values.ravel() + gain,
        surprise=jnp.abs(differences).ravel(),
    )


def _optimisers(settings: PPOSettings, model: AbstractModel) -> optimising.Choose:
    if settings.optimiser == "adam":
        default = optax.adam(settings.learning_rate, eps=1e-5)
    else:
        # PyTorch's RMSprop, which the paper uses.
        default = optax.rmsprop(settings.learning_rate, decay=0.99, eps=1e-8, eps_in_sqrt=False)
    return lambda group: model.optimiser(group) or default


@functools.partial(jax.jit, static_argnums=0)
def fresh_states(
    settings: PPOSettings, model: AbstractModel, parameters: Groups
) -> optimising.States:
    return optimising.fresh(_optimisers(settings, model), parameters)


def _loss(
    parameters: Groups, settings: PPOSettings, model: AbstractModel, rows: Rows, batch: Minibatches
) -> tuple[Array, Array]:
    model = model.with_trainable({group: parameters[group] for group in model.trainable})
    index, replay, repeats = batch
    inputs, rows = take(rows.inputs, repeats.distinct if repeats else index), take(rows, index)
    fresh = jnp.full(len(rows.value), 1 / len(rows.value))
    replayed = jnp.zeros_like(fresh)
    if replay is not None:
        both = (inputs, rows), (replay.rows.inputs, replay.rows)
        inputs, rows = jax.tree.map(lambda *parts: jnp.concatenate(parts), *both)
        fresh = jnp.pad(fresh, (0, len(replay.weights)))
        replayed = jnp.concatenate([replayed, replay.weights])
    outputs = model.network()(inputs)
    if repeats:
        outputs = jax.tree.map(repeats.spread, outputs)
    policy = distribution(outputs["policy"], parameters["log_std"], rows.allowed)
    # Bounded, since a replayed row's ratio can overflow.
    ratio = jnp.exp(jnp.minimum(policy.log_probability(rows.actions) - rows.log_probability, 20))
    clipped = jnp.clip(ratio, 1 - settings.clip, 1 + settings.clip)
    weights = fresh + replayed
    policy_loss = -weights @ jnp.minimum(ratio * rows.advantage, clipped * rows.advantage)
    value_loss = weights @ (outputs["value"][:, 0] - rows.target) ** 2 / 2
    entropy = weights @ policy.entropy()
    extra = model.penalty() + model.extra_loss(Minibatch(rows, outputs, policy, fresh, replayed))
    if replay is not None and replay.imitation is not None:
        imitated = policy.log_probability(rows.actions)[-len(replay.imitation) :]
        extra -= replay.imitation @ imitated
    total = policy_loss + value_loss - settings.entropy_weight * entropy + extra
    # Schulman's estimate of the divergence from the policy that acted, which is never negative.
    kl = fresh @ (ratio - 1 - jnp.log(ratio + 1e-30))
    clipping = fresh @ (clipped != ratio).astype(fresh.dtype)
    return total, jnp.array([policy_loss, value_loss, entropy, extra, kl, clipping])


@functools.partial(jax.jit, static_argnums=0)
def train(
    settings: PPOSettings,
    model: AbstractModel,
    parameters: Groups,
    states: optimising.States,
    rate: Array,
    rows: Rows,
    minibatches: Minibatches,
) -> tuple[Groups, optimising.States, Array]:
    """One update per minibatch."""
    choose = _optimisers(settings, model)

    def step(carry: Any, batch: Minibatches) -> tuple[Any, Array]:
        parameters, states = carry
        gradients, terms = jax.grad(_loss, has_aux=True)(parameters, settings, model, rows, batch)
        gradients = model.restrict(gradients)
        norm = optax.tree.norm(gradients)
        gradients = optax.tree.scale(jnp.minimum(settings.max_gradient_norm / norm, 1), gradients)
        updates, states = optimising.descend(choose, parameters, gradients, states)
        parameters = optax.tree.add_scale(parameters, rate, model.restrict(updates))
        return (parameters, states), jnp.append(terms, norm)

    (parameters, states), terms = jax.lax.scan(step, (parameters, states), minibatches)
    return parameters, states, terms.mean(axis=0)
