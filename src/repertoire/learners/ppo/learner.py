"""Proximal policy optimisation (Schulman et al. 2017): what an iteration does."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

import jax
import numpy as np

from repertoire.core.records import Record
from repertoire.learners import optimising
from repertoire.learners.base import Learner, Traits, Update
from repertoire.learners.behaviour import Rollout
from repertoire.learners.model import Rows, Trainee
from repertoire.learners.ppo import update as ppo_update
from repertoire.learners.ppo.advantages import RewardScale
from repertoire.learners.ppo.behaviour import Quiet, Sampling, estimates
from repertoire.learners.ppo.repeats import find_repeats
from repertoire.learners.ppo.update import Minibatches
from repertoire.learners.settings import PPOSettings
from repertoire.networks.distributions import draw_noise, sticky
from repertoire.networks.mlp import Architecture, Array, Style
from repertoire.tasks.adapter import Adapter, Sizes


@dataclass
class PPOState(Record):
    rng: np.random.Generator
    log_std: Array
    """Of continuous actions. It is the learner's, since a mask has no free parameter for it."""
    reward_scales: list[RewardScale]
    """One for each active task."""
    iterations: int
    """How many fit in the task's budget."""
    iteration: int = 0
    quiet: Quiet = field(default_factory=Quiet)
    optimiser: optimising.States = field(default_factory=dict)


class PPO(Learner):
    """PPO with a clipped objective, on one trunk that the policy and the value share."""

    Settings = PPOSettings
    traits = Traits(discrete=True, continuous=True, on_policy=True, tables=True, images=True)
    columns = ("policy_loss", "value_loss", "entropy", "extra_loss", "gradient_norm")
    diagnostics = ("kl", "clip_fraction", "explained_variance")
    contract_settings: ClassVar[Mapping[str, object]] = {
        "rollout": 16,
        "minibatch": 16,
        "epochs": 2,
        "learning_rate": 3e-3,
    }
    settings: PPOSettings
    state: PPOState

    def architectures(self, sizes: Sizes) -> dict[str, Architecture]:
        settings, heads = self.settings, {"policy": sizes.outputs, "value": 1}
        style: Style = "normalised" if settings.layer_norm else "plain"
        actor = Architecture(
            sizes.inputs, settings.hidden, heads, style=style, encoder=sizes.encoder
        )
        return {"actor": actor}

    def begin_task(self, steps: int, rng: np.random.Generator, keep: Collection[str]) -> None:
        settings = self.settings
        earlier = self.state.optimiser if self.state else {}
        self.state = PPOState(
            rng,
            np.full(self.active[-1].sizes.entries, settings.initial_log_std, np.float32),
            reward_scales=[RewardScale(np.zeros(settings.environments)) for _ in self.active],
            iterations=max(steps // settings.iteration_steps, 1),
            optimiser={group: state for group, state in earlier.items() if group in keep},
        )

    def reset_optimiser(self, role: str, groups: Collection[str]) -> None:
        for group in groups:
            self.state.optimiser.pop(group, None)

    def behaviours(self, trainee: Trainee) -> list[Sampling]:
        state, actor = self.state, trainee.models["actor"]
        shares = self.schedule.shares(self.settings.rollout, len(self.active), state.iteration)
        return [
            Sampling(adapter, actor, self._noise(adapter, steps), np.asarray(state.log_std))
            for adapter, steps in zip(self.active, shares, strict=True)
            if steps
        ]

    def learn(self, trainee: Trainee, rollouts: Sequence[Rollout]) -> Update:
        settings, state, current = self.settings, self.state, rollouts[-1]
        parts = [self._rows(trainee, rollout) for rollout in rollouts]
        alone = len(parts) == 1
        rows = parts[0] if alone else jax.tree.map(lambda *each: np.concatenate(each), *parts)
        # With several active tasks an epoch is a sample, so the number of updates stays the same.
        epochs = [state.rng.permutation(len(rows.value)) for _ in range(settings.epochs)]
        order = np.array(epochs)[:, : settings.iteration_steps].reshape(-1, settings.minibatch)
        replay = trainee.replay(current.experience, *order.shape)
        repeats = None
        if alone and current.tabulated:
            repeats = find_repeats(current.tabulated.seen.ravel(), order)
        statistics = self._train(trainee, rows, Minibatches(order, replay, repeats))
        state.iteration += 1
        state.quiet.observe(current.experience, state.iteration, settings.patience)
        target = np.asarray(rows.target, np.float64)
        spread = float(target.var())
        unexplained = float((target - rows.value).var()) / spread if spread else 1.0
        return Update(statistics | {"explained_variance": 1 - unexplained}, rows)

    def update(self, trainee: Trainee, rows: Rows) -> None:
        self._train(trainee, rows, Minibatches(np.arange(len(rows.value))[None]))

    def _noise(self, adapter: Adapter, steps: int) -> np.ndarray:
        settings, state = self.settings, self.state
        noise = draw_noise(state.rng, (steps, settings.environments), adapter.allowed)
        if settings.stickiness and state.quiet.has_lasted(settings.patience):
            # Independent noise only dithers. With no signal to learn from, the bias costs nothing.
            return sticky(noise, settings.stickiness, state.rng)
        return noise

    def _rows(self, trainee: Trainee, rollout: Rollout) -> Rows:
        settings, behaviour, experience = self.settings, rollout.behaviour, rollout.experience
        assert isinstance(behaviour, Sampling)
        rewards, ended = experience.rewards, experience.ended
        bonus = trainee.bonus(experience)
        if bonus is not None and settings.scale_bonus:
            rewards, bonus = rewards + bonus, None
        if settings.scale_rewards:
            place = [adapter.label for adapter in self.active].index(behaviour.adapter.label)
            rewards = self.state.reward_scales[place](rewards, ended, settings.discount)
        if bonus is not None:
            rewards = rewards + bonus
        estimated, legal = estimates(behaviour, experience, rollout.tabulated), experience.legal
        rows = ppo_update.rows_of(
            settings,
            estimated.policy,
            behaviour.log_std,
            behaviour.adapter.allowed[None] if legal is None else np.concatenate(legal),
            experience.actions,
            estimated.values,
            estimated.next_values,
            rewards.astype(np.float32),
            experience.terminated if settings.bootstrap_truncation else ended,
            ended,
        )
        return jax.device_get(rows)._replace(inputs=estimated.inputs)

    def _train(self, trainee: Trainee, rows: Rows, minibatches: Minibatches) -> dict[str, float]:
        settings, state, model = self.settings, self.state, trainee.models["actor"]
        parameters = {**model.trainable, "log_std": state.log_std}
        if parameters.keys() != state.optimiser.keys():
            fresh = ppo_update.fresh_states(settings, model, parameters)
            state.optimiser = {group: state.optimiser.get(group, fresh[group]) for group in fresh}
        rate = np.float32(max(1 - state.iteration / state.iterations, 0) if settings.anneal else 1)
        parameters, state.optimiser, statistics = ppo_update.train(
            settings, model, parameters, state.optimiser, rate, rows, minibatches
        )
        state.log_std = parameters.pop("log_std")
        trainee.models["actor"] = model.with_trainable(parameters)
        return dict(zip(ppo_update.STATISTICS, np.asarray(statistics).tolist(), strict=True))
