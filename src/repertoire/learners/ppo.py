"""Proximal policy optimisation (Schulman et al. 2017)."""

import functools
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from repertoire.core.records import Record
from repertoire.core.seeds import child
from repertoire.learners import optimising
from repertoire.learners.advantages import RewardScale, accumulate, temporal_differences
from repertoire.learners.base import ActiveTask, Learner, Result, Schedule
from repertoire.learners.model import AbstractModel, Agent, Groups, Judged, Replay, Rows
from repertoire.learners.rollouts import GymRollouts, Rollout, TableRollouts, TableState, take
from repertoire.learners.settings import PPOSettings
from repertoire.networks.distributions import distribution, draw_noise, sticky
from repertoire.networks.mlp import Architecture, Array
from repertoire.tasks.adapter import Sizes
from repertoire.tasks.lanes import LanesState


@dataclass
class PPOState(Record):
    rng: np.random.Generator
    log_std: Array
    """Of continuous actions. It is the learner's, since a mask has no free parameter for it."""
    lanes: list[Any]
    """Per active task."""
    reward_scales: list[RewardScale]
    iterations: int
    """In the task's budget."""
    iteration: int = 0
    uneventful: int = 0
    """Rollouts in a row in which the reward never changed and no episode terminated."""
    sparse: bool = False
    """Whether the task began with `patience` such rollouts. A solved task is uneventful too."""
    optimiser: optimising.States = field(default_factory=dict)


class PPO(Learner):
    columns = ("policy_loss", "value_loss", "entropy", "extra_loss", "gradient_norm")
    settings: PPOSettings
    state: PPOState

    def __init__(self, settings: PPOSettings, schedule: Schedule) -> None:
        super().__init__(settings, schedule)
        self._active: Sequence[ActiveTask] = ()
        self._rollouts: list[GymRollouts | TableRollouts] = []

    def architectures(self, sizes: Sizes) -> dict[str, Architecture]:
        heads = {"policy": sizes.outputs, "value": 1}
        return {"actor": Architecture(sizes.inputs, self.settings.hidden, heads)}

    def begin_task(
        self,
        active: Sequence[ActiveTask],
        rng: np.random.Generator,
        keep: Collection[str],
    ) -> None:
        count, current = self.settings.environments, active[-1]
        earlier = self.state.optimiser if hasattr(self, "state") else {}
        self.state = PPOState(
            rng,
            np.full(current.adapter.sizes.entries, self.settings.initial_log_std, np.float32),
            lanes=[
                TableState.start(count) if task.tabular else LanesState(child(rng))
                for task in active
            ],
            reward_scales=[RewardScale(np.zeros(count)) for _ in active],
            iterations=(current.task.steps or 0) // self.settings.iteration_steps,
            optimiser={group: state for group, state in earlier.items() if group in keep},
        )

    def open(self, active: Sequence[ActiveTask]) -> list[str]:
        self._active = active
        self._rollouts = [
            TableRollouts(task, state)
            if task.tabular
            else GymRollouts(task, self.settings.environments, state)
            for task, state in zip(active, self.state.lanes, strict=True)
        ]
        return [a.task.name for a, r in zip(active, self._rollouts, strict=True) if r.restarted]

    def close(self) -> None:
        while self._rollouts:
            self._rollouts.pop().close()

    def reset_optimiser(self, groups: Collection[str]) -> None:
        for group in groups:
            self.state.optimiser.pop(group, None)

    def iterate(self, agent: Agent) -> Result:
        settings, state = self.settings, self.state
        shares = self.schedule.shares(settings.rollout, len(self._active), state.iteration)
        collected = [self._collect(agent, n, steps) for n, steps in enumerate(shares) if steps]
        experience = collected[-1][0].experience
        rows = jax.tree.map(lambda *parts: np.concatenate(parts), *(rows for _, rows in collected))
        # With several active tasks an epoch is a sample, so the number of updates stays the same.
        epochs = [state.rng.permutation(len(rows.value)) for _ in range(settings.epochs)]
        order = np.array(epochs)[:, : settings.iteration_steps].reshape(-1, settings.minibatch)
        statistics = self._train(agent, rows, order, agent.replay(experience, *order.shape))
        state.iteration += 1
        eventful = experience.terminated.any() or np.ptp(experience.rewards) > 0
        state.uneventful = 0 if eventful else state.uneventful + 1
        state.sparse |= state.uneventful == state.iteration >= settings.patience
        return Result(experience, statistics, rows)

    def update(self, agent: Agent, rows: Rows) -> None:
        self._train(agent, rows, np.arange(len(rows.value))[None], None)

    def _collect(self, agent: Agent, number: int, steps: int) -> tuple[Rollout, Rows]:
        settings, state, allowed = self.settings, self.state, self._active[number].adapter.allowed
        noise = draw_noise(state.rng, (steps, settings.environments), allowed)
        if settings.stickiness and state.sparse and state.uneventful >= settings.patience:
            # Independent noise only dithers. With no signal to learn from, the bias costs nothing.
            noise = sticky(noise, settings.stickiness, state.rng)
        rollout = self._rollouts[number].collect(agent.models["actor"], state.log_std, noise)
        experience = rollout.experience
        rewards = experience.rewards
        if settings.scale_rewards:
            rewards = state.reward_scales[number](rewards, experience.ended, settings.discount)
        if (bonus := agent.bonus(experience)) is not None:
            rewards = rewards + bonus
        terminal = experience.terminated if settings.bootstrap_truncation else experience.ended
        outcomes = rewards.astype(np.float32), terminal, experience.ended
        values = rollout.values, rollout.next_values
        acting = rollout.policy, state.log_std, allowed, experience.actions
        rows = jax.device_get(_rows(settings, *acting, *values, *outcomes))
        return rollout, rows._replace(inputs=rollout.inputs)

    def _train(
        self, agent: Agent, rows: Rows, order: np.ndarray, replay: Replay | None
    ) -> dict[str, float]:
        settings, state, model = self.settings, self.state, agent.models["actor"]
        parameters = {**model.trainable, "log_std": state.log_std}
        if parameters.keys() != state.optimiser.keys():
            fresh = _fresh_optimiser(settings, model, parameters)
            state.optimiser = {group: state.optimiser.get(group, fresh[group]) for group in fresh}
        rate = np.float32(max(1 - state.iteration / state.iterations, 0) if settings.anneal else 1)
        parameters, state.optimiser, statistics = _train(
            settings, model, parameters, state.optimiser, rate, rows, order, replay
        )
        state.log_std = parameters.pop("log_std")
        agent.models["actor"] = model.having(parameters)
        return dict(zip(self.columns, np.asarray(statistics).tolist(), strict=True))


@functools.partial(jax.jit, static_argnums=0)
def _rows(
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
        allowed=jnp.broadcast_to(allowed, (count, *allowed.shape)),
        actions=actions,
        log_probability=distribution(policy, log_std, allowed[None]).log_probability(actions),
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
def _fresh_optimiser(
    settings: PPOSettings, model: AbstractModel, parameters: Groups
) -> optimising.States:
    return optimising.fresh(_optimisers(settings, model), parameters)


def _loss(
    parameters: Groups, settings: PPOSettings, model: AbstractModel, rows: Rows, replay: Any
) -> tuple[Array, Array]:
    model = model.having({group: parameters[group] for group in model.trainable})
    fresh = jnp.full(len(rows.value), 1 / len(rows.value))
    replayed = jnp.zeros_like(fresh)
    if replay is not None:
        rows = jax.tree.map(lambda *parts: jnp.concatenate(parts), rows, replay.rows)
        fresh = jnp.pad(fresh, (0, len(replay.weights)))
        replayed = jnp.concatenate([replayed, replay.weights])
    outputs = model.network()(rows.inputs)
    policy = distribution(outputs["policy"], parameters["log_std"], rows.allowed)
    # Bounded, since a replayed row's ratio can overflow.
    ratio = jnp.exp(jnp.minimum(policy.log_probability(rows.actions) - rows.log_probability, 20))
    clipped = jnp.clip(ratio, 1 - settings.clip, 1 + settings.clip)
    weights = fresh + replayed
    policy_loss = -weights @ jnp.minimum(ratio * rows.advantage, clipped * rows.advantage)
    value_loss = weights @ (outputs["value"][:, 0] - rows.target) ** 2 / 2
    entropy = weights @ policy.entropy()
    extra = model.penalty() + model.extra_loss(Judged(rows, outputs, policy, fresh, replayed))
    total = policy_loss + value_loss - settings.entropy_weight * entropy + extra
    return total, jnp.array([policy_loss, value_loss, entropy, extra])


@functools.partial(jax.jit, static_argnums=0)
def _train(
    settings: PPOSettings,
    model: AbstractModel,
    parameters: Groups,
    states: optimising.States,
    rate: Array,
    rows: Rows,
    order: Array,
    replay: Replay | None,
) -> tuple[Groups, optimising.States, Array]:
    """One update per row of `order`, which numbers the minibatch's `rows`."""
    choose = _optimisers(settings, model)

    def step(carry: Any, minibatch: Any) -> tuple[Any, Array]:
        (parameters, states), (index, replayed) = carry, minibatch
        gradients, terms = jax.grad(_loss, has_aux=True)(
            parameters, settings, model, take(rows, index), replayed
        )
        gradients = model.restrict(gradients)
        norm = optax.tree.norm(gradients)
        gradients = optax.tree.scale(jnp.minimum(settings.max_gradient_norm / norm, 1), gradients)
        updates, states = optimising.descend(choose, parameters, gradients, states)
        parameters = optax.tree.add_scale(parameters, rate, model.restrict(updates))
        return (parameters, states), jnp.append(terms, norm)

    (parameters, states), terms = jax.lax.scan(step, (parameters, states), (order, replay))
    return parameters, states, terms.mean(axis=0)
