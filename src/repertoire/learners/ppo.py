"""Proximal policy optimisation (Schulman et al. 2017): acting, and what an iteration does."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

import jax
import numpy as np

from repertoire.core.records import Record
from repertoire.core.seeds import child
from repertoire.learners import optimising, ppo_update
from repertoire.learners.advantages import RewardScale
from repertoire.learners.base import ActiveTask, Learner, Result, Schedule
from repertoire.learners.model import Agent, Rows
from repertoire.learners.ppo_update import Minibatches
from repertoire.learners.repeats import find_repeats
from repertoire.learners.rollouts import GymRollouts, Rollout, TableRollouts, TableState
from repertoire.learners.settings import PPOSettings
from repertoire.networks.distributions import draw_noise, sticky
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
        earlier = self.state.optimiser if self.state else {}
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
        rows, shown = collected[0][1], collected[0][0].shown
        if len(collected) > 1:
            parts = (rows for _, rows in collected)
            rows, shown = jax.tree.map(lambda *each: np.concatenate(each), *parts), None
        # With several active tasks an epoch is a sample, so the number of updates stays the same.
        epochs = [state.rng.permutation(len(rows.value)) for _ in range(settings.epochs)]
        order = np.array(epochs)[:, : settings.iteration_steps].reshape(-1, settings.minibatch)
        replay = agent.replay(experience, *order.shape)
        repeats = None if shown is None else find_repeats(shown, order)
        statistics = self._train(agent, rows, Minibatches(order, replay, repeats))
        state.iteration += 1
        eventful = experience.terminated.any() or np.ptp(experience.rewards) > 0
        state.uneventful = 0 if eventful else state.uneventful + 1
        state.sparse |= state.uneventful == state.iteration >= settings.patience
        return Result(experience, statistics, rows)

    def update(self, agent: Agent, rows: Rows) -> None:
        self._train(agent, rows, Minibatches(np.arange(len(rows.value))[None]))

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
        rows = jax.device_get(ppo_update.rows_of(settings, *acting, *values, *outcomes))
        return rollout, rows._replace(inputs=rollout.inputs)

    def _train(self, agent: Agent, rows: Rows, minibatches: Minibatches) -> dict[str, float]:
        settings, state, model = self.settings, self.state, agent.models["actor"]
        parameters = {**model.trainable, "log_std": state.log_std}
        if parameters.keys() != state.optimiser.keys():
            fresh = ppo_update.fresh_states(settings, model, parameters)
            state.optimiser = {group: state.optimiser.get(group, fresh[group]) for group in fresh}
        rate = np.float32(max(1 - state.iteration / state.iterations, 0) if settings.anneal else 1)
        parameters, state.optimiser, statistics = ppo_update.train(
            settings, model, parameters, state.optimiser, rate, rows, minibatches
        )
        state.log_std = parameters.pop("log_std")
        agent.models["actor"] = model.having(parameters)
        return dict(zip(self.columns, np.asarray(statistics).tolist(), strict=True))
