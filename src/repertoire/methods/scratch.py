"""Learning every task from nothing: the reference for forward transfer."""

import dataclasses

import jax

from repertoire.learners.model import AbstractModel
from repertoire.methods.base import Method, Setup
from repertoire.methods.dense import DenseModel
from repertoire.methods.low_rank import LowRankModel
from repertoire.methods.masked import BlendedModel, backbone_of
from repertoire.methods.parts.forms import RankSettings
from repertoire.networks.masks import LowRank
from repertoire.networks.mlp import Architecture


class ScratchDense(Method):
    """A new dense network for every task: the reference of Wołczyk et al. 2021."""

    def new_actor(self) -> AbstractModel:
        return DenseModel.of(self.setup.architectures["actor"].new_mlp(self.rng))


class Scratch(Method):
    """Every task alone, as in the single-task runs of Nath et al. 2026.

    An on-policy learner gets a new mask, and any other a new dense network.
    """

    def new_actor(self) -> AbstractModel:
        if self.setup.traits.on_policy:
            return BlendedModel.new(self.setup, self.rng)
        return DenseModel.of(self.setup.architectures["actor"].new_mlp(self.rng))


class ScratchPlus(Scratch):
    """`scratch` (Nath et al. 2026) with the aids, as the reference of `amsc-plus`."""

    takes_aids = "always"

    @classmethod
    def reference(cls, learner: str) -> str:
        return "scratch-plus"


class LoRA(Method):
    """Every task alone, as a low-rank change to a frozen network (Hu et al. 2022)."""

    Settings = RankSettings
    settings: RankSettings
    learners = ("ppo",)

    def new_actor(self) -> AbstractModel:
        return LowRankModel.new(backbone_of(self.setup), self.settings.rank, self.rng)

    def policy(self) -> LowRank:
        return jax.device_get(self.models["actor"]).own()


def small_architecture(setup: Setup, role: str) -> Architecture:
    """Off policy, the two plain ReLU layers that CompoNet's code uses; else the usual network."""
    usual = setup.architectures[role]
    if setup.traits.on_policy:
        return usual
    return dataclasses.replace(
        usual, hidden=usual.hidden[:2], layer_norm=False, leak=0.0, style="plain"
    )


def small_model(method: Method, role: str) -> DenseModel:
    return DenseModel.of(small_architecture(method.setup, role).new_mlp(method.rng))


class ScratchSmall(Method):
    """Two new plain layers for every task: the reference of Malagón et al. 2024 on SAC."""

    learners = ("sac",)

    @classmethod
    def reference(cls, learner: str) -> str:
        return "scratch-small"

    def new_actor(self) -> AbstractModel:
        return small_model(self, "actor")

    def new_critic(self, role: str) -> AbstractModel:
        return small_model(self, role)
