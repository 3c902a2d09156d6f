"""A learner of your own: TD3 (Fujimoto et al. 2018). From this folder:

    repertoire check --method amsc --set learner.name=td3:TD3

It trains whatever models a method gives it, so `amsc` learns masks with it.
"""

import functools
from dataclasses import dataclass, field
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
import optax

from repertoire.learners import (
    Architecture,
    Behaviour,
    Learner,
    LearnerSettings,
    Record,
    Ring,
    Traits,
    Update,
    descend,
    fresh,
)

CRITICS = ("critic1", "critic2")


class TD3Settings(LearnerSettings):
    learning_rate: float = 1e-3
    batch: int = 128
    buffer: int = 1_000_000
    block_steps: int = 50
    """Steps between blocks of as many critic updates, and half as many of the actor."""
    blocks_per_iteration: int = 20
    random_steps: int = 1000
    exploration: float = 0.2
    """The deviation of the noise on actions."""
    target_noise: float = 0.2
    target_smoothing: float = 0.01

    @property
    def blocks(self):
        return self.blocks_per_iteration

    @property
    def iteration_steps(self):
        return self.blocks * self.block_steps


@dataclass
class TD3State(Record):
    rng: np.random.Generator
    buffer: Ring
    targets: dict = field(default_factory=dict)
    """By role, a trailing copy of each model's trainable values."""
    optimisers: dict = field(default_factory=dict)


@dataclass
class Noisy(Behaviour):
    random: bool

    def act(self, step, inputs, legal):
        greedy = 0 if self.random else np.tanh(self.outputs(inputs)["policy"])
        return np.clip(greedy + self.noise[step], -1, 1) * self.adapter.allowed


class TD3(Learner):
    Settings = TD3Settings
    traits = Traits(continuous=True, squashed=True)
    columns = ("critic_loss", "actor_loss")
    contract_settings: ClassVar = {
        "block_steps": 32,
        "blocks_per_iteration": 2,
        "batch": 32,
        "random_steps": 128,
        "learning_rate": 3e-3,
    }

    def architectures(self, sizes):
        hidden = self.settings.hidden
        critic = Architecture(sizes.inputs + sizes.outputs, hidden, {"value": 1})
        actor = Architecture(sizes.inputs, hidden, {"policy": sizes.outputs})
        return {"actor": actor} | dict.fromkeys(CRITICS, critic)

    def begin_task(self, steps, rng, keep):
        self.state = TD3State(rng, Ring(self.settings.buffer))

    def reset_optimiser(self, role, groups):
        if groups:
            self.state.optimisers.pop(role, None)
            self.state.targets.pop(role, None)

    def behaviours(self, trainee):
        settings, rng, adapter = self.settings, self.state.rng, self.active[-1]
        shape = settings.block_steps, 1, adapter.sizes.entries
        random = self.state.buffer.added < settings.random_steps
        noise = rng.uniform(-1, 1, shape) if random else rng.normal(0, settings.exploration, shape)
        return [Noisy(adapter, trainee.models["actor"], noise.astype(np.float32), random)]

    def learn(self, trainee, rollouts):
        settings, state, models = self.settings, self.state, trainee.models
        self._remember(rollouts[-1].experience, trainee)
        if state.buffer.added < settings.random_steps:
            return Update({})
        parameters = {role: model.trainable for role, model in models.items()}
        for role, groups in parameters.items():
            if state.optimisers.get(role, {}).keys() != groups.keys():
                state.optimisers[role] = fresh(_choose(settings, models[role]), groups)
                state.targets[role] = groups
        carried = parameters, state.targets, state.optimisers
        allowed, batches = self.active[-1].allowed, self._batches(models["actor"])
        carried, losses = _train(settings, models, allowed, carried, batches)
        parameters, state.targets, state.optimisers = carried
        trainee.models = {role: models[role].with_trainable(parameters[role]) for role in models}
        return Update(dict(zip(self.columns, losses.tolist(), strict=True)))

    def _remember(self, steps, trainee):
        adapter, bonus = self.active[-1], trainee.bonus(steps)
        rewards = steps.rewards if bonus is None else steps.rewards + bonus
        self.state.buffer.add(
            {
                "inputs": adapter.inputs(steps.features[:, 0]),
                "next_inputs": adapter.inputs(steps.next_features[:, 0]),
                "actions": steps.actions[:, 0],
                "rewards": rewards[:, 0].astype(np.float32),
                "terminated": steps.terminated[:, 0],
            }
        )

    def _batches(self, actor):
        """Arrays that start with (actor updates, 2, rows)."""
        settings, rng = self.settings, self.state.rng
        shape = settings.block_steps // 2, 2, settings.batch
        rows = self.state.buffer.sample(rng, int(np.prod(shape)))
        noise = rng.normal(0, settings.target_noise, rows["actions"].shape)
        rows["noise"] = np.clip(noise, -0.5, 0.5).astype(np.float32)
        rows["prepared"] = actor.prepare(rows["inputs"])
        rows["next_prepared"] = actor.prepare(rows["next_inputs"])
        return jax.tree.map(lambda column: column.reshape(shape + column.shape[1:]), rows)


def _choose(settings, model):
    return lambda group: model.optimiser(group) or optax.adam(settings.learning_rate)


@functools.partial(jax.jit, static_argnums=0)
def _train(settings, models, allowed, carried, batches):
    def act(groups, prepared):
        return jnp.tanh(models["actor"].with_trainable(groups).network()(prepared)["policy"])

    def value(role, groups, inputs, actions):
        pairs = jnp.concatenate([inputs, actions * allowed], axis=-1)
        return models[role].with_trainable(groups).network()(pairs)["value"][:, 0]

    def step_down(role, loss, parameters, optimisers):
        def penalised(groups):
            return loss(groups) + models[role].with_trainable(groups).penalty()

        found, gradients = jax.value_and_grad(penalised)(parameters[role])
        choose = _choose(settings, models[role])
        updates, state = descend(choose, parameters[role], gradients, optimisers[role])
        moved = optax.apply_updates(parameters[role], models[role].restrict(updates))
        return parameters | {role: moved}, optimisers | {role: state}, found

    def update_critics(carried, batch):
        parameters, targets, optimisers = carried
        following = jnp.clip(act(targets["actor"], batch["next_prepared"]) + batch["noise"], -1, 1)
        later = jnp.minimum(
            *(value(c, targets[c], batch["next_inputs"], following) for c in CRITICS)
        )
        target = batch["rewards"] + settings.discount * later * ~batch["terminated"]
        for role in CRITICS:

            def error(groups, role=role):
                estimate = value(role, groups, batch["inputs"], batch["actions"])
                return jnp.mean((estimate - target) ** 2)

            parameters, optimisers, loss = step_down(role, error, parameters, optimisers)
        return (parameters, targets, optimisers), loss

    def update(carried, pair):
        (parameters, targets, optimisers), losses = jax.lax.scan(update_critics, carried, pair)
        batch = jax.tree.map(lambda column: column[-1], pair)

        def regret(groups):
            actions = act(groups, batch["prepared"])
            return -value("critic1", parameters["critic1"], batch["inputs"], actions).mean()

        parameters, optimisers, loss = step_down("actor", regret, parameters, optimisers)
        targets = optax.incremental_update(parameters, targets, settings.target_smoothing)
        return (parameters, targets, optimisers), jnp.array([losses.mean(), loss])

    carried, losses = jax.lax.scan(update, carried, batches)
    return carried, losses.mean(axis=0)
