"""Soft actor-critic: acting, the replay buffer, and what happens when the task changes."""

import functools
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

import jax
import numpy as np

from repertoire.core.records import Record
from repertoire.core.ring import Ring
from repertoire.core.seeds import child
from repertoire.learners import sac_update
from repertoire.learners.base import ActiveTask, Learner, Result, Schedule
from repertoire.learners.model import Agent, Groups, materialise
from repertoire.learners.optimising import States
from repertoire.learners.rollouts import on_host
from repertoire.learners.sac_update import CRITICS, Batch, Learned
from repertoire.learners.settings import SACSettings
from repertoire.networks.mlp import Architecture, Array
from repertoire.tasks.adapter import Sizes
from repertoire.tasks.lanes import Experience, Lanes, LanesState


@dataclass
class SACState(Record):
    rng: np.random.Generator
    lanes: list[LanesState]
    """Per active task."""
    buffer: Ring
    log_temperature: Array
    warming: list[int]
    """The labels of the tasks that are new, and so start with random actions."""
    targets: dict[str, Groups] = field(default_factory=dict)
    blocks: int = 0
    """Taken in this task."""
    optimiser: dict[str, States] = field(default_factory=dict)


class SAC(Learner):
    columns = ("actor_loss", "critic_loss", "entropy", "temperature")
    settings: SACSettings
    state: SACState

    def __init__(self, settings: SACSettings, schedule: Schedule) -> None:
        super().__init__(settings, schedule)
        self._lanes: list[Lanes] = []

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

    def begin_task(
        self,
        active: Sequence[ActiveTask],
        rng: np.random.Generator,
        keep: Collection[str],
    ) -> None:
        buffer = Ring(self.settings.buffer)
        log_temperature = np.log(np.float32(self.settings.initial_temperature))
        warming = [task.adapter.label for task in active]
        if self.schedule.continues and self.state and len(self.state.buffer):
            warming = warming[-1:]
            rows, log_temperature = self.state.buffer.rows(), self.state.log_temperature
            stays = np.isin(rows["label"], [task.adapter.label for task in active])
            buffer.add({name: column[stays] for name, column in rows.items()})
        lanes = [LanesState(child(rng)) for _ in active]
        self.state = SACState(rng, lanes, buffer, log_temperature, warming)

    def open(self, active: Sequence[ActiveTask]) -> list[str]:
        pairs = zip(active, self.state.lanes, strict=True)
        self._lanes = [Lanes(task.task, task.adapter, 1, state) for task, state in pairs]
        return [lanes.task.name for lanes in self._lanes if lanes.restarted]

    def close(self) -> None:
        while self._lanes:
            self._lanes.pop().close()

    def reset_optimiser(self, groups: Collection[str]) -> None:
        for role, states in self.state.optimiser.items():
            self.state.optimiser[role] = {g: s for g, s in states.items() if g not in groups}
        # A target that trails a rewritten critic would mix two meanings, so it starts again too.
        targets = self.state.targets.items()
        self.state.targets = {role: kept for role, kept in targets if not kept.keys() & set(groups)}

    def iterate(self, agent: Agent) -> Result:
        settings, state = self.settings, self.state
        experience, terms = [], []
        for _ in range(settings.iteration_steps // settings.block_steps):
            shares = self.schedule.shares(settings.block_steps, len(self._lanes), state.blocks)
            pairs = zip(self._lanes, shares, strict=True)
            experience.append([self._collect(agent, *pair) for pair in pairs if pair[1]][-1])
            state.blocks += 1
            if len(state.buffer) >= min(settings.update_after, settings.buffer):
                terms.append(self._train(agent))
                if not np.isfinite(terms[-1]).all():
                    break
        means = np.mean(terms, axis=0).tolist() if terms else []
        return Result(Experience.join(experience), dict(zip(self.columns, means, strict=False)))

    def _collect(self, agent: Agent, lanes: Lanes, steps: int) -> Experience:
        state, adapter, actor = self.state, lanes.adapter, agent.models["actor"]
        shape, allowed = (steps, 1, adapter.sizes.entries), adapter.allowed[None]
        taken = state.blocks * self.settings.block_steps
        if adapter.label in state.warming and taken < self.settings.random_steps:
            random = iter(state.rng.uniform(-1, 1, shape).astype(np.float32) * allowed)
            experience = lanes.collect(steps, lambda _: next(random))
        else:
            leaves, structure = jax.tree.flatten(on_host((materialise(actor), allowed)))
            noise, prepare = iter(state.rng.standard_normal(shape, np.float32)), actor.prepare
            experience = lanes.collect(
                steps, lambda x: np.asarray(_act(structure, leaves, prepare(x), next(noise)))
            )
        bonus = agent.bonus(experience)
        rewards = experience.rewards if bonus is None else experience.rewards + bonus
        state.buffer.add(
            {
                "inputs": adapter.inputs(experience.features[:, 0]),
                "next_inputs": adapter.inputs(experience.next_features[:, 0]),
                "allowed": allowed.repeat(steps, axis=0),
                "actions": experience.actions[:, 0],
                "rewards": rewards[:, 0].astype(np.float32),
                "terminated": experience.terminated[:, 0],
                "label": np.full(steps, adapter.label, np.int32),
            }
        )
        return experience

    def _train(self, agent: Agent) -> np.ndarray:
        settings, state, models = self.settings, self.state, agent.models
        parameters = {role: model.trainable for role, model in models.items()}
        parameters["temperature"] = {"log": state.log_temperature}
        if any(state.optimiser.get(r, {}).keys() != g.keys() for r, g in parameters.items()):
            fresh = sac_update.fresh_states(settings, models, parameters)
            state.optimiser = {r: fresh[r] | state.optimiser.get(r, {}) for r in fresh}
        targets = {role: state.targets.get(role, parameters[role]) for role in CRITICS}
        learned = Learned(parameters, targets, state.optimiser)
        learned, terms = sac_update.train(settings, models, learned, self._batches(agent))
        state.targets, state.optimiser = learned.targets, learned.states
        state.log_temperature = learned.parameters["temperature"]["log"]
        agent.models = {role: m.having(learned.parameters[role]) for role, m in models.items()}
        return np.asarray(terms)

    def _batches(self, agent: Agent) -> Batch:
        state, shape = self.state, (self.settings.block_updates, self.settings.batch)
        rows = state.buffer.sample(state.rng, shape)
        del rows["label"]

        def prepared(inputs: np.ndarray) -> Any:
            flat = agent.models["actor"].prepare(inputs.reshape(-1, inputs.shape[-1]))
            return jax.tree.map(lambda leaf: leaf.reshape(shape + leaf.shape[1:]), flat)

        noise, next_noise = state.rng.standard_normal((2, *rows["actions"].shape), np.float32)
        return Batch(
            **rows,
            actor_inputs=prepared(rows["inputs"]),
            next_actor_inputs=prepared(rows["next_inputs"]),
            noise=noise,
            next_noise=next_noise,
        )


@functools.partial(jax.jit, static_argnums=0)
def _act(structure: Any, leaves: list[Array], inputs: Any, noise: Array) -> Array:
    network, allowed = jax.tree.unflatten(structure, leaves)
    return sac_update.policy_of(network, inputs, allowed).squashed_sample(noise)[0]
