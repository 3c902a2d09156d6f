"""A user's method. Its saved runs hold this file's checksum, so it must not be edited."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np

from repertoire.methods import AbstractDense, Method, Record


@dataclass
class Tally(Record):
    rewards: np.ndarray
    iterations: int = 0


class Anchored(AbstractDense):
    anchor: dict

    def penalty(self):
        pairs = zip(jax.tree.leaves(self.trainable), jax.tree.leaves(self.anchor), strict=True)
        return sum(jnp.sum((now - then) ** 2) for now, then in pairs)


class Own(Method):
    columns = ("seen", "luck")
    keeps_optimiser = ("trunk",)

    def new_actor(self):
        if self.task.index == 0:
            self.tally = Tally(np.zeros(self.setup.task_count))
        architecture = self.setup.architectures["actor"]
        network = self.policy() if self.models else architecture.new_mlp(self.rng)
        return Anchored.of(network, Anchored.of(network, {}).trainable)

    def after_iteration(self, iteration):
        self.tally.rewards[self.task.index] += iteration.experience.rewards.sum()
        self.tally.iterations += 1
        self.seen = float(self.tally.rewards.sum() / self.tally.iterations)
        self.luck = self.rng.random()
