"""OWL (Kessler et al. 2022): a head per task on a consolidated trunk, and a bandit to pick one."""

from collections.abc import Sequence

import jax
import numpy as np
from scipy.special import softmax

from repertoire.core.settings import Positive, Share
from repertoire.methods.base import Setup, StoredTask
from repertoire.methods.baselines.ewc import EWC, EWCSettings
from repertoire.methods.baselines.finetune import carried_network, new_network
from repertoire.methods.dense import join, split
from repertoire.networks.mlp import MLP, AbstractStored, heads, trunk
from repertoire.tasks.adapter import Adapter


class OWLSettings(EWCSettings):
    bandit_rate: Positive = 0.88
    bandit_decay: Share = 0.9
    bandit_epsilon: Share = 0.0
    greatest_gain: Positive = 50.0


def credit(scores: np.ndarray, errors: np.ndarray, settings: OWLSettings) -> np.ndarray:
    """The heads' scores after a step on which they had these temporal-difference errors."""
    gains = 1 / np.maximum(np.abs(errors), 1 / settings.greatest_gain)
    decayed = settings.bandit_decay * scores
    return decayed + settings.bandit_rate * gains * np.exp(-np.maximum(decayed, np.log(1e-4)))


class Bandit:
    """Acts without being told the task, favouring the heads whose values fit what happens."""

    def __init__(
        self, shared: MLP, arms: list[MLP], adapter: Adapter, settings: OWLSettings, discount: float
    ) -> None:
        self.shared, self.arms, self.adapter = shared, arms, adapter
        self.settings, self.discount = settings, discount

    def start(self, seeds: Sequence[int]) -> None:
        self.rngs = [np.random.default_rng(seed) for seed in seeds]
        self.scores = np.zeros((len(seeds), len(self.arms)))
        self.last: tuple[np.ndarray, np.ndarray] | None = None

    def act(self, features: np.ndarray, rewards: np.ndarray) -> np.ndarray:
        hidden, rows = trunk(self.shared, self.adapter.inputs(features)), np.arange(len(features))
        outputs = [heads(arm, hidden) for arm in self.arms]
        values = np.column_stack([output["value"] for output in outputs])
        if self.last is not None:
            before, chosen = self.last
            errors = (rewards + self.discount * values[rows, chosen])[:, None] - before
            self.scores = credit(self.scores, errors, self.settings)
        epsilon = self.settings.bandit_epsilon
        chances = (1 - epsilon) * softmax(self.scores, axis=1) + epsilon / len(self.arms)
        draws = np.array([[rng.random()] for rng in self.rngs])
        chosen = (chances.cumsum(axis=1)[:, :-1] <= draws).sum(axis=1)
        self.last = values, chosen
        policies = np.stack([output["policy"] for output in outputs])
        return self.adapter.greedy(policies[chosen, rows], self.adapter.legal(features))


class OWL(EWC):
    """EWC on a shared trunk, with a head per task that a bandit picks (Kessler et al. 2022)."""

    Settings = OWLSettings
    settings: OWLSettings
    learners = ("ppo",)
    takes_aids = "never"  # It is scored through the bandit, which validation does not play.
    anchored = keeps_optimiser = ("trunk",)

    def __init__(self, settings: OWLSettings, setup: Setup) -> None:
        super().__init__(settings, setup)
        self.heads: dict[str, MLP] = {}

    def first_network(self) -> MLP:
        return join(split(carried_network(self))["trunk"], split(new_network(self))["heads"])

    def store(self) -> StoredTask:
        self.heads[self.task.name] = self._parts()["heads"]
        return super().store()

    def revise(self, tasks: list[str]) -> list[AbstractStored]:
        shared = self._parts()["trunk"]
        return [join(shared, self.heads[task]) for task in tasks]

    def actor(self, adapter: Adapter) -> Bandit:
        parts = self._parts()
        arms = list((self.heads | {self.task.name: parts["heads"]}).values())
        return Bandit(parts["trunk"], arms, adapter, self.settings, self.setup.learner.discount)

    def _parts(self) -> dict[str, MLP]:
        return jax.device_get(self.models["actor"].trainable)
