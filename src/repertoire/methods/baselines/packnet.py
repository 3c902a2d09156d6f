"""PackNet (Mallya and Lazebnik 2018): each task takes its share of the trunk's free weights."""

import dataclasses

import jax
import numpy as np

from repertoire.core.settings import Settings, Share
from repertoire.learners.model import AbstractModel, Groups
from repertoire.methods.base import Iteration, Method
from repertoire.methods.baselines.finetune import carried_network, new_network
from repertoire.methods.dense import AbstractDense, join, split
from repertoire.networks.mlp import MLP, Layers

FREE = -1


class PartlyFrozenModel(AbstractDense):
    movable: MLP
    """1 for each element of the trunk that may change, else 0."""

    def restrict(self, changes: Groups) -> Groups:
        return changes | {"trunk": jax.tree.map(lambda c, m: c * m, changes["trunk"], self.movable)}


def claim(weights: np.ndarray, owners: np.ndarray, task: int, tasks_left: int) -> np.ndarray:
    """The owners once `task` has taken the largest 1/`tasks_left` of the free weights."""
    free = np.flatnonzero(owners == FREE)
    largest = free[np.argsort(-np.abs(weights.flat[free]), kind="stable")]
    claimed = owners.copy()
    claimed.flat[largest[: round(len(free) / tasks_left)]] = task
    return claimed


class PackNetSettings(Settings):
    prune_at: Share = 0.8
    """The share of the budget before pruning. The rest retrains what is left."""


class PackNet(Method):
    """Each task prunes the free weights to its share, and freezes them (Mallya and Lazebnik 2018).

    Tasks share equally. If their number is not known, each takes half of what is free.
    """

    Settings = PackNetSettings
    settings: PackNetSettings
    starts_from_library = False
    takes_aids = "never"  # Going back to an earlier policy would undo its pruning.

    def new_actor(self) -> AbstractModel:
        shared = split(carried_network(self))["trunk"]
        if self.task.index == 0:
            weights = shared.weights.items()
            self.owners: Layers = {n: np.full(w.shape, FREE, np.int32) for n, w in weights}
        self.pruned = False
        return self._training(join(shared, split(new_network(self))["heads"]), FREE)

    def after_iteration(self, iteration: Iteration) -> None:
        if not self.pruned and iteration.step >= self.settings.prune_at * self.task.steps:
            self._prune()
            iteration.reset_optimiser(["trunk", "heads"])

    def finish_task(self) -> None:
        if not self.pruned:
            self._prune()

    def _prune(self) -> None:
        network, task, count = self.models["actor"].stored(), self.task.index, self.setup.task_count
        assert isinstance(network, MLP)
        tasks_left = 2 if count is None else max(count - task, 1)
        weights = dict(network.weights)
        for name, owners in self.owners.items():
            self.owners[name] = claim(weights[name], owners, task, tasks_left)
            weights[name] = weights[name] * (self.owners[name] != FREE)
        self.pruned = True
        self.models["actor"] = self._training(dataclasses.replace(network, weights=weights), task)

    def _training(self, network: MLP, owner: int) -> PartlyFrozenModel:
        """Only the weights of `owner` move, and biases and LayerNorm only in the first task."""
        first = self.task.index == 0
        rest = jax.tree.map(lambda part: np.full_like(part, first), split(network)["trunk"])
        weights = {n: (owners == owner).astype(np.float32) for n, owners in self.owners.items()}
        return PartlyFrozenModel.of(network, dataclasses.replace(rest, weights=weights))
