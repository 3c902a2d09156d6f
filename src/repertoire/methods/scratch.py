"""Learning every task from nothing: the reference for forward transfer."""

import dataclasses

from repertoire.learners.model import AbstractModel
from repertoire.methods.base import Method, Setup
from repertoire.methods.dense import DenseModel
from repertoire.methods.masked import BlendedModel, backbone_of, new_trainable
from repertoire.networks.mlp import Architecture


class ScratchDense(Method):
    def new_actor(self) -> AbstractModel:
        return DenseModel.of(self.setup.architectures["actor"].new_mlp(self.rng))


class Scratch(Method):
    """On PPO a fresh mask, as in the paper's single-task runs. On SAC a dense network."""

    def new_actor(self) -> AbstractModel:
        if self.setup.learner.name == "sac":
            return DenseModel.of(self.setup.architectures["actor"].new_mlp(self.rng))
        return BlendedModel.alone(new_trainable(self), backbone_of(self.setup))


def small_architecture(setup: Setup, role: str) -> Architecture:
    """On SAC, the two plain ReLU layers that CompoNet's code uses. On PPO, the usual network."""
    usual = setup.architectures[role]
    if setup.learner.name != "sac":
        return usual
    return dataclasses.replace(usual, hidden=usual.hidden[:2], layer_norm=False, leak=0.0)


def small_model(method: Method, role: str) -> DenseModel:
    return DenseModel.of(small_architecture(method.setup, role).new_mlp(method.rng))


class ScratchSmall(Method):
    """The reference of CompoNet and ProgNet on SAC."""

    learners = ("sac",)

    @classmethod
    def reference(cls, learner: str) -> str:
        return "scratch-small"

    def new_actor(self) -> AbstractModel:
        return small_model(self, "actor")

    def new_critic(self, role: str) -> AbstractModel:
        return small_model(self, role)
