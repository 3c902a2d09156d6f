"""CLEAR (Rolnick et al. 2019) on PPO, and SDW (Huang et al. 2025), which sets its weights."""

import dataclasses
from typing import ClassVar

import numpy as np

from repertoire.core.settings import Count, NonNegative, Number, Positive, Settings
from repertoire.learners.model import AbstractModel, Minibatch, Replay, Rows
from repertoire.learners.settings import PPOSettings
from repertoire.methods.base import Boundaries, Iteration, Method, Setup
from repertoire.methods.baselines.finetune import carried_network
from repertoire.methods.baselines.memory import TopRows
from repertoire.methods.dense import AbstractDense
from repertoire.networks.distributions import distribution
from repertoire.networks.mlp import Array
from repertoire.similarity.retrieval import cosines
from repertoire.tasks.lanes import Experience


class CloningModel(AbstractDense):
    """Replayed rows pull the policy and the value back to what they were."""

    policy_weight: Array
    value_weight: Array

    def extra_loss(self, batch: Minibatch) -> Array:
        rows = batch.rows
        drift = distribution(rows.policy, rows.log_std, rows.allowed).divergence(batch.policy)
        error = (batch.outputs["value"][:, 0] - rows.value) ** 2
        return batch.replayed @ (self.policy_weight * drift + self.value_weight * error)


class CLEARSettings(Settings):
    capacity: Count = 100_000
    pool: Count = 256
    """Rows drawn for each epoch, from which its minibatches take."""
    replay_ratio: NonNegative = 1.0
    """Replayed rows per fresh row."""
    policy_cloning: NonNegative = 0.01
    value_cloning: NonNegative = 0.005


class CLEAR(Method):
    """One network that replays old steps, and clones how it acted on them (Rolnick et al. 2019)."""

    Settings: ClassVar[type[Settings]] = CLEARSettings
    settings: CLEARSettings
    learners = ("ppo",)
    boundaries: ClassVar[Boundaries] = "unused"
    isolates = False
    starts_from_library = False
    keeps_optimiser: tuple[str, ...] = ("trunk", "heads")

    def __init__(self, settings: CLEARSettings, setup: Setup) -> None:
        super().__init__(settings, setup)
        self.memory, self.ratio = TopRows.of(settings.capacity), settings.replay_ratio

    def new_actor(self) -> AbstractModel:
        weights = self.settings.policy_cloning, self.settings.value_cloning
        return CloningModel.of(carried_network(self), *map(np.float32, weights))

    def replay(self, experience: Experience, minibatches: int, size: int) -> Replay | None:
        count = round(self.ratio * size)
        if not count or not len(self.memory):
            return None
        # The shape follows the setting, so that a ratio that varies below it is compiled once.
        slots, pool = max(count, round(self.settings.replay_ratio * size)), self.settings.pool
        learner = self.setup.learner
        epochs = learner.epochs if isinstance(learner, PPOSettings) else 1
        pools = self.memory.sample(self.rng, epochs * pool)
        first = np.arange(minibatches) * epochs // minibatches * pool
        index = first[:, None] + self.rng.integers(pool, size=(minibatches, slots))
        weights = np.broadcast_to((np.arange(slots) < count) / count, index.shape)
        return Replay(Rows(*(column[index] for column in pools)), weights.astype(np.float32))

    def after_iteration(self, iteration: Iteration) -> None:
        assert iteration.rows is not None
        self.memory.offer(iteration.rows, self.rng.random(len(iteration.rows.value)))


Probe = tuple[np.ndarray, np.ndarray, float]
"""The mean state, action and reward of some transitions."""


class SDWSettings(CLEARSettings):
    probe: Count = 128
    """Transitions that stand for a task."""
    similarity_smoothing: Positive = 2.0
    least_weight: Number = -1e-4
    """The cloning weights between unrelated tasks. Below zero, they push old behaviour away."""
    base_ratio: NonNegative = 0.8
    """The replay ratio between unrelated tasks."""


def likeness(now: Probe, before: Probe, exponent: float) -> float:
    """From 0 to 1. In the original a language model writes this, so the formula is ours."""
    states = max(float(cosines(now[0], before[0][None])[0]), 0.0)
    actions = max(1 - float(np.abs(now[1] - before[1]).sum()) / 2, 0.0)
    rewards = 1 / (1 + abs(now[2] - before[2]))
    return (0.4 * states + 0.4 * actions + 0.2 * rewards) ** exponent


class SDW(CLEAR):
    """CLEAR whose weights follow how alike successive tasks are (Huang et al. 2025)."""

    Settings = SDWSettings
    settings: SDWSettings
    boundaries = "needed"
    columns = ("similarity",)

    def __init__(self, settings: SDWSettings, setup: Setup) -> None:
        super().__init__(settings, setup)
        self.last_probe: Probe | None = None

    def begin_task(self) -> None:
        super().begin_task()
        self.similarity: float | None = None

    def restart(self) -> None:
        super().restart()
        if self.similarity is not None:
            self.weigh(self.similarity)

    def replay(self, experience: Experience, minibatches: int, size: int) -> Replay | None:
        probe, exponent = self._probe(experience), self.settings.similarity_smoothing
        if self.similarity is None:
            self.weigh(
                1.0 if self.last_probe is None else likeness(probe, self.last_probe, exponent)
            )
        self.last_probe = probe
        return super().replay(experience, minibatches, size)

    def weigh(self, similarity: float) -> None:
        def between(low: float, high: float) -> float:
            return low + (high - low) * similarity

        settings, self.similarity = self.settings, similarity
        self.ratio = between(settings.base_ratio, settings.replay_ratio)
        actor = self.models["actor"]
        assert isinstance(actor, CloningModel)
        self.models["actor"] = dataclasses.replace(
            actor,
            policy_weight=np.float32(between(settings.least_weight, settings.policy_cloning)),
            value_weight=np.float32(between(settings.least_weight, settings.value_cloning)),
        )

    def _probe(self, steps: Experience) -> Probe:
        adapter = self.task.adapter
        chosen = self.rng.permutation(steps.rewards.size)[: self.settings.probe]
        rows = np.unravel_index(chosen, steps.rewards.shape)
        actions = adapter.sizes.encode_actions(steps.actions[rows]) / adapter.sizes.entries
        states = adapter.inputs(steps.features[rows])
        return states.mean(axis=0), actions.mean(axis=0), float(steps.rewards[rows].mean())
