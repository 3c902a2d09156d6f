"""Soft actor-critic: the replay buffer, and what happens when the task changes."""

import functools
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

import jax
import numpy as np

from repertoire.core.records import Record
from repertoire.core.ring import Ring
from repertoire.learners.base import Learner, Traits, Update
from repertoire.learners.behaviour import Behaviour, Rollout
from repertoire.learners.model import Groups, Prepared, Trainee
from repertoire.learners.optimising import States
from repertoire.learners.sac import update as sac_update
from repertoire.learners.sac.behaviour import Squashed, Uniform
from repertoire.learners.sac.update import CRITICS, Batch, Learned
from repertoire.learners.settings import SACSettings
from repertoire.networks.mlp import Architecture, Array
from repertoire.tasks.adapter import Adapter, Sizes
from repertoire.tasks.lanes import Experience


@dataclass
class SACState(Record):
    rng: np.random.Generator
    buffer: Ring
    log_temperature: Array
    warming: list[int]
    """The labels of the tasks that are new, and so start with random actions."""
    targets: dict[str, Groups] = field(default_factory=dict)
    blocks: int = 0
    """How many have been taken in this task."""
    optimiser: dict[str, States] = field(default_factory=dict)


class SAC(Learner):
    """SAC with two critics and a learned temperature (Haarnoja et al. 2018)."""

    Settings = SACSettings
    traits = Traits(continuous=True, squashed=True)
    columns = ("actor_loss", "critic_loss", "entropy", "temperature")
    diagnostics = ("q_value",)
    contract_settings: ClassVar[Mapping[str, object]] = {
        "iteration_steps": 64,
        "block_steps": 32,
        "block_updates": 32,
        "batch": 32,
        "random_steps": 64,
        "update_after": 64,
        "learning_rate": 3e-3,
        "initial_temperature": 0.03,
    }
    settings: SACSettings
    state: SACState

    def architectures(self, sizes: Sizes) -> dict[str, Architecture]:
        norm = self.settings.layer_norm
        network = functools.partial(
            Architecture,
            hidden=self.settings.hidden,
            layer_norm=norm,
            leak=0.2 if norm else 0.0,
            initialiser="glorot",
        )
        actor = network(sizes.inputs, heads={"policy": sizes.outputs, "log_std": sizes.outputs})
        critic = network(sizes.inputs + sizes.outputs, heads={"value": 1})
        return {"actor": actor} | dict.fromkeys(CRITICS, critic)

    def begin_task(self, steps: int, rng: np.random.Generator, keep: Collection[str]) -> None:
        buffer = Ring(self.settings.buffer)
        log_temperature = np.log(np.float32(self.settings.initial_temperature))
        warming = labels = [adapter.label for adapter in self.active]
        if self.schedule.continues and self.state and len(self.state.buffer):
            warming = labels[-1:]
            rows, log_temperature = self.state.buffer.rows(), self.state.log_temperature
            stays = np.isin(rows["label"], labels)
            buffer.add({name: column[stays] for name, column in rows.items()})
        self.state = SACState(rng, buffer, log_temperature, warming)

    def reset_optimiser(self, role: str, groups: Collection[str]) -> None:
        state = self.state
        for group in groups:
            state.optimiser.get(role, {}).pop(group, None)
            # A target that trails a rewritten critic would mix two meanings, so it starts again.
            if group in state.targets.get(role, {}):
                del state.targets[role]

    def behaviours(self, trainee: Trainee) -> list[Behaviour]:
        turn = self.state.blocks
        shares = self.schedule.shares(self.settings.block_steps, len(self.active), turn)
        return [
            self._behaviour(adapter, trainee, steps)
            for adapter, steps in zip(self.active, shares, strict=True)
            if steps
        ]

    def learn(self, trainee: Trainee, rollouts: Sequence[Rollout]) -> Update:
        settings, state = self.settings, self.state
        for rollout in rollouts:
            steps = rollout.experience
            self._remember(rollout.behaviour.adapter, steps, trainee.bonus(steps))
        state.blocks += 1
        if len(state.buffer) < min(settings.update_after, settings.buffer):
            return Update({})
        names = *self.columns, *self.diagnostics
        return Update(dict(zip(names, self._train(trainee).tolist(), strict=True)))

    def absorb(self, trainee: Trainee, lessons: Sequence[Experience]) -> None:
        for steps in lessons:
            self._remember(self.active[-1], steps, None)

    def _behaviour(self, adapter: Adapter, trainee: Trainee, steps: int) -> Behaviour:
        state, shape = self.state, (steps, 1, adapter.sizes.entries)
        taken = state.blocks * self.settings.block_steps
        is_starting = adapter.label in state.warming and taken < self.settings.random_steps
        guide = trainee.scout() or (trainee.guide() if is_starting else None)
        actor = guide or trainee.models["actor"]
        if is_starting and not guide:
            return Uniform(adapter, actor, state.rng.uniform(-1, 1, shape).astype(np.float32))
        return Squashed(adapter, actor, state.rng.standard_normal(shape, np.float32))

    def _remember(self, adapter: Adapter, experience: Experience, bonus: np.ndarray | None) -> None:
        rewards = experience.rewards if bonus is None else experience.rewards + bonus
        self.state.buffer.add(
            {
                "inputs": adapter.inputs(experience.features[:, 0]),
                "next_inputs": adapter.inputs(experience.next_features[:, 0]),
                "allowed": adapter.allowed[None].repeat(len(rewards), axis=0),
                "actions": experience.actions[:, 0].astype(np.float32),
                "rewards": rewards[:, 0].astype(np.float32),
                "terminated": experience.terminated[:, 0],
                "label": np.full(len(rewards), adapter.label, np.int32),
            }
        )

    def _train(self, trainee: Trainee) -> np.ndarray:
        settings, state, models = self.settings, self.state, trainee.models
        parameters = {role: model.trainable for role, model in models.items()}
        parameters["temperature"] = {"log": state.log_temperature}
        if any(state.optimiser.get(r, {}).keys() != g.keys() for r, g in parameters.items()):
            fresh = sac_update.fresh_states(settings, models, parameters)
            state.optimiser = {r: fresh[r] | state.optimiser.get(r, {}) for r in fresh}
        targets = {role: state.targets.get(role, parameters[role]) for role in CRITICS}
        learned = Learned(parameters, targets, state.optimiser)
        learned, terms = sac_update.train(settings, models, learned, self._batches(trainee))
        state.targets, state.optimiser = learned.targets, learned.states
        state.log_temperature = learned.parameters["temperature"]["log"]
        trainee.models = {
            role: m.with_trainable(learned.parameters[role]) for role, m in models.items()
        }
        return np.asarray(terms)

    def _batches(self, trainee: Trainee) -> Batch:
        state, shape = self.state, (self.settings.block_updates, self.settings.batch)
        rows = state.buffer.sample(state.rng, shape)
        del rows["label"]

        def prepared(inputs: np.ndarray) -> Prepared:
            flat = trainee.models["actor"].prepare(inputs.reshape(-1, inputs.shape[-1]))
            return jax.tree.map(lambda leaf: leaf.reshape(shape + leaf.shape[1:]), flat)

        noise, next_noise = state.rng.standard_normal((2, *rows["actions"].shape), np.float32)
        return Batch(
            **rows,
            actor_inputs=prepared(rows["inputs"]),
            next_actor_inputs=prepared(rows["next_inputs"]),
            noise=noise,
            next_noise=next_noise,
        )
