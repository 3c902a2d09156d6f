"""`fast-sac`: when it explores, the replay buffer, and what happens when the task changes."""

import dataclasses
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

import jax
import numpy as np

from repertoire.core.records import ADDED, Record
from repertoire.core.ring import Ring
from repertoire.learners.base import Learner, Traits, Update
from repertoire.learners.behaviour import Behaviour, Rollout
from repertoire.learners.fast_sac import averaging, update
from repertoire.learners.fast_sac.exploring import Exploring, held, telling_steps
from repertoire.learners.fast_sac.plateau import Plateau
from repertoire.learners.fast_sac.recency import draw_rows
from repertoire.learners.fast_sac.settings import FastSACSettings
from repertoire.learners.model import (
    AbstractModel,
    Groups,
    Prepared,
    Trainee,
    forward,
    materialise,
    take,
)
from repertoire.learners.optimising import States
from repertoire.learners.sac.behaviour import Uniform
from repertoire.learners.sac.update import CRITICS, Learned
from repertoire.networks.distributions import draw_noise, sticky
from repertoire.networks.mlp import Architecture, Array
from repertoire.tasks.adapter import Adapter, Sizes
from repertoire.tasks.lanes import Experience

_ENOUGH_PAY = 8
"""Until so many steps have had a reward that says where to go, some lanes wander."""
_WANDERING_STEPS = 512
"""A lane wanders for so many steps out of every three times as many."""
_SHORTENED_STEPS = 40_960
"""Episodes are cut only in so many of a task's first steps, while its gait is still open."""
_NEARLY_ALL = 0.9
"""If this share of steps pays, an episode that terminates has failed to survive."""
_WARMING_BLOCKS = 128
_ANCHORS = 8192
_STICKINESS = 0.98
"""Of a wandering lane's actions. Independent ones cancel out, and go nowhere."""


@dataclass
class FastSACState(Record):
    rng: np.random.Generator
    buffer: Ring
    log_temperature: Array
    blocks: int = 0
    """How many have been taken in this task."""
    budget: int = 1
    """The task's steps."""
    anchors: update.Anchors | None = None
    """If the task was taught, how the clone acted in the lessons' states."""
    squared_rewards: float = 0.0
    """Their sum over `rewards` steps."""
    rewards: int = 0
    paid: int = 0
    """How many of the task's own rewards have said where to go."""
    targets: dict[str, Groups] = field(default_factory=dict)
    optimiser: dict[str, States] = field(default_factory=dict)
    plateau: Plateau | None = field(default=None, metadata=ADDED)
    """Of the lanes that follow the policy. It is kept only with `stall_steps`."""
    has_terminated: bool = field(default=False, metadata=ADDED)
    """Whether any episode of this task has."""
    gains: int = field(default=0, metadata=ADDED)
    """How many of the `rewards` were above 0 without a bonus."""
    must_survive: bool = field(default=False, metadata=ADDED)
    """Whether terminations have been seen to put an end to steady pay."""
    lead: Groups | None = field(default=None, metadata=ADDED)
    """With `averaging`, the actor in training less the running mean that the method holds."""

    @property
    def is_lost(self) -> bool:
        return self.paid < _ENOUGH_PAY or bool(self.plateau and self.plateau.stalled)


class FastSAC(Learner):
    """SAC (Haarnoja et al. 2018) with few updates, each of which does more.

    It has one residual, normalised critic with weight decay, after SimBa (Lee et al. 2024) and BRO
    (Nauman et al. 2024). Its targets sum several rewards, and its actor is updated half as often.
    """

    Settings = FastSACSettings
    traits = Traits(discrete=True, continuous=True, squashed=True, spread="smooth")
    columns = ("actor_loss", "critic_loss", "entropy", "temperature")
    diagnostics = ("q_value",)
    contract_settings: ClassVar[Mapping[str, object]] = {
        "critic_width": 32,
        "iteration_steps": 64,
        "block_steps": 32,
        "batch": 32,
        "random_steps": 64,
        "learning_rate": 3e-3,
    }
    settings: FastSACSettings
    state: FastSACState

    def architectures(self, sizes: Sizes) -> dict[str, Architecture]:
        settings, names = self.settings, ["policy"] if sizes.choices else ["policy", "log_std"]
        heads = dict.fromkeys(names, sizes.outputs)
        gain = settings.policy_gain
        actor = Architecture(
            sizes.inputs, settings.hidden, heads, style="normalised", policy_gain=gain
        )
        widths = (settings.critic_width,) * 3
        # It gives a value for every discrete action at once, and reads a continuous one.
        read, given = (0, sizes.outputs) if sizes.choices else (sizes.outputs, settings.atoms or 1)
        critic = Architecture(sizes.inputs + read, widths, {"value": given}, style="residual")
        return {"actor": actor} | dict.fromkeys(CRITICS[: settings.critics], critic)

    def begin_task(self, steps: int, rng: np.random.Generator, keep: Collection[str]) -> None:
        earlier = self.state
        state = self.state = self._new_state(steps, rng)
        if self.schedule.continues and earlier and len(earlier.buffer):
            rows = earlier.buffer.rows()
            stays = np.isin(rows["label"], [adapter.label for adapter in self.active])
            state.buffer.add({name: column[stays] for name, column in rows.items()})
            state.log_temperature = earlier.log_temperature
            state.squared_rewards, state.rewards = earlier.squared_rewards, earlier.rewards
            state.gains = earlier.gains

    def reset_optimiser(self, role: str, groups: Collection[str]) -> None:
        for group in groups:
            self.state.optimiser.get(role, {}).pop(group, None)
            if role == "actor" and self.state.lead:
                self.state.lead.pop(group, None)
            if group in self.state.targets.get(role, {}):
                del self.state.targets[role]

    def forget_steps(self) -> None:
        self.state = self._new_state(self.state.budget, self.state.rng)

    def behaviours(self, trainee: Trainee) -> list[Behaviour]:
        settings = self.settings
        length = settings.block_steps // settings.environments
        shares = self.schedule.shares(length, len(self.active), self.state.blocks)
        return [
            self._behaviour(adapter, trainee, steps)
            for adapter, steps in zip(self.active, shares, strict=True)
            if steps
        ]

    def learn(self, trainee: Trainee, rollouts: Sequence[Rollout]) -> Update:
        for rollout in rollouts:
            steps = rollout.experience
            adapter = rollout.behaviour.adapter
            self._remember(adapter, steps, trainee.bonus(steps), adapter.action_steps)
            if self.settings.stall_steps and isinstance(rollout.behaviour, Exploring):
                own = steps.rewards[:, ~rollout.behaviour.wandering[:, 0]]
                self.state.plateau = self.state.plateau or Plateau()
                self.state.plateau.observe(own, self.settings.stall_steps)
        self.state.blocks += 1
        if self._is_starting:
            return Update({})
        names = *self.columns, *self.diagnostics
        return Update(dict(zip(names, self._train(trainee).tolist(), strict=True)))

    def absorb(self, trainee: Trainee, lessons: Sequence[Experience]) -> None:
        for steps in lessons:
            self._remember(self.active[-1], steps, bonus=None, hold=1)
        # The critic learns the clone's values first, or its noise would undo the clone.
        actor, temperature = trainee.models["actor"], self.state.log_temperature
        rows = self.state.buffer.sample(self.state.rng, (_ANCHORS,))
        outputs = forward(materialise(actor), actor.prepare(rows["inputs"]))["policy"]
        for _ in range(_WARMING_BLOCKS):
            self._train(trainee)
            trainee.models["actor"], self.state.log_temperature = actor, temperature
        self.state.anchors = update.Anchors(rows["inputs"], rows["allowed"], np.asarray(outputs))

    def _new_state(self, budget: int, rng: np.random.Generator) -> FastSACState:
        log_temperature = np.log(np.float32(self.settings.initial_temperature))
        return FastSACState(rng, Ring(self.settings.buffer), log_temperature, budget=budget)

    @property
    def _is_starting(self) -> bool:
        return self.state.blocks * self.settings.block_steps < self.settings.random_steps

    @property
    def _smoothing(self) -> float:
        """A quick target speeds learning, but made it unsteady where a fall ends the episode."""
        endless = 0 if self.state.has_terminated else self.settings.endless_smoothing
        return endless or self.settings.target_smoothing

    @property
    def _discount(self) -> float:
        """A short horizon would trade a distant fall for speed."""
        survival = self.settings.survival_discount if self.state.must_survive else 0
        return survival or self.settings.discount

    @property
    def _episode_steps(self) -> int:
        """A body that has fallen, and is left lying, learns to move while it lies."""
        settings, state = self.settings, self.state
        is_early = state.blocks * settings.block_steps < _SHORTENED_STEPS
        # A search for the first reward needs whole episodes.
        may_cut = is_early and not (state.has_terminated or state.is_lost)
        return settings.short_episode_steps if may_cut else 0

    def _behaviour(self, adapter: Adapter, trainee: Trainee, steps: int) -> Behaviour:
        settings, state = self.settings, self.state
        shape = steps, settings.environments, *adapter.allowed.shape
        scout = trainee.scout()
        guide = scout or (trainee.guide() if self._is_starting else None)
        actor = guide or averaging.ahead(trainee.models["actor"], state.lead)
        is_random = self._is_starting and not guide
        if is_random and not adapter.actions.discrete:
            drawn = state.rng.uniform(-1, 1, shape).astype(np.float32)
            return Uniform(adapter, actor, held(drawn, adapter.action_steps))
        noise = draw_noise(state.rng, shape[:2], adapter.allowed)
        # Where one step moves little, independent draws cancel before the critic sees an effect.
        noise = held(noise, settings.noise_steps)
        if is_random:
            return Exploring(adapter, actor, noise, np.ones((settings.environments, 1), bool))
        spell = state.blocks * settings.block_steps // settings.environments // _WANDERING_STEPS
        turns = (spell + np.arange(settings.environments)[:, None]) % 3 == 2
        wandering = turns & (state.is_lost and not scout)
        if wandering.any():
            lanes = wandering[:, 0]
            noise[:, lanes] = sticky(noise[:, lanes], _STICKINESS, state.rng)
        return Exploring(adapter, actor, noise, wandering, episode_steps=self._episode_steps)

    def _remember(
        self, adapter: Adapter, steps: Experience, bonus: np.ndarray | None, hold: int
    ) -> None:
        """Keep the steps on which an action was chosen. Their targets reach a later such step."""
        settings, state = self.settings, self.state
        rewards = steps.rewards if bonus is None else steps.rewards + bonus
        state.squared_rewards += float(np.square(rewards).sum())
        state.rewards += rewards.size
        state.gains += int((steps.rewards > 0).sum())
        state.has_terminated |= bool(steps.terminated.any())
        state.must_survive |= state.has_terminated and state.gains >= _NEARLY_ALL * state.rewards
        if state.paid < _ENOUGH_PAY:
            state.paid += telling_steps(steps)
        reach = hold * math.ceil(settings.return_steps / hold)
        ahead = update.look_ahead(rewards, steps.terminated, steps.ended, self._discount, reach)
        reached = ahead.last, np.arange(rewards.shape[1])
        allowed = np.broadcast_to(adapter.allowed, rewards.shape + adapter.allowed.shape)
        columns = {
            "inputs": adapter.inputs(steps.features),
            "next_inputs": adapter.inputs(steps.next_features[reached]),
            "allowed": allowed if steps.legal is None else steps.legal,
            "next_allowed": allowed if steps.next_legal is None else steps.next_legal[reached],
            "actions": steps.actions.astype(np.int32 if adapter.actions.discrete else np.float32),
            "rewards": ahead.rewards.astype(np.float32),
            "discounts": ahead.discounts.astype(np.float32),
            "label": np.full(rewards.shape, adapter.label, np.int32),
        }
        state.buffer.add({name: np.concatenate(column[::hold]) for name, column in columns.items()})

    def _train(self, trainee: Trainee) -> np.ndarray:
        settings, state, models = self.settings, self.state, trainee.models
        parameters = {role: model.trainable for role, model in models.items()}
        parameters["actor"] = averaging.ahead(models["actor"], state.lead).trainable
        parameters["temperature"] = {"log": state.log_temperature}
        if any(state.optimiser.get(r, {}).keys() != g.keys() for r, g in parameters.items()):
            fresh = update.fresh_states(settings, models, parameters)
            state.optimiser = {role: fresh[role] | state.optimiser.get(role, {}) for role in fresh}
        critics = CRITICS[: settings.critics]
        targets = {role: state.targets.get(role, parameters[role]) for role in critics}
        learned = Learned(parameters, targets, state.optimiser)
        batches = self._batches(models["actor"])
        rates = update.Rates(
            self._smoothing, settings.inherited_pace if trainee.inherits() else 1.0
        )
        learned, terms = update.train(settings, models, learned, batches, rates)
        state.targets, state.optimiser = learned.targets, learned.states
        state.log_temperature = learned.parameters["temperature"]["log"]
        trainee.models = {
            role: model.with_trainable(learned.parameters[role]) for role, model in models.items()
        }
        if settings.averaging > 1:
            share = averaging.share(settings.averaging, state.blocks)
            mean, state.lead = averaging.follow(
                models["actor"].trainable, learned.parameters["actor"], share
            )
            trainee.models["actor"] = models["actor"].with_trainable(mean)
        return np.asarray(terms)

    def _batches(self, actor: AbstractModel) -> update.Batch:
        settings, state = self.settings, self.state
        shape = settings.block_updates, 2, settings.batch
        drawn = draw_rows(state.rng, len(state.buffer), shape, settings.recent_share)
        rows = state.buffer.take(drawn)
        del rows["label"]
        # Scaled only now, so that old rows follow the latest scale.
        size = np.sqrt(state.squared_rewards / state.rewards) or 1.0
        rows["rewards"] *= np.float32(settings.reward_size / size)

        def prepared(inputs: np.ndarray) -> Prepared:
            flat = actor.prepare(inputs.reshape(-1, inputs.shape[-1]))
            return jax.tree.map(lambda leaf: leaf.reshape(shape + leaf.shape[1:]), flat)

        noise, next_noise = state.rng.standard_normal((2, *rows["actions"].shape), np.float32)
        anchors = state.anchors and take(state.anchors, state.rng.integers(_ANCHORS, size=shape))
        left = max(1 - state.blocks * settings.block_steps / state.budget, 0)
        return update.Batch(
            **rows,
            actor_inputs=prepared(rows["inputs"]),
            next_actor_inputs=prepared(rows["next_inputs"]),
            noise=noise,
            next_noise=next_noise,
            anchors=anchors and dataclasses.replace(anchors, inputs=prepared(anchors.inputs)),
            anchoring=anchors and np.full(shape[:2], settings.anchoring * left, np.float32),
        )
