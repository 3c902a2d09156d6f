"""Low-rank changes to the backbone in place of masks (Nath et al. 2026, Appendix A)."""

import dataclasses
from typing import Any

import jax
import numpy as np

from repertoire.core.settings import Count, Settings
from repertoire.learners.model import AbstractModel, Groups
from repertoire.library.library import Library
from repertoire.methods.amsc import AbstractRetrieving, RetrievalSettings
from repertoire.methods.base import Keepsake, Method
from repertoire.methods.masked import backbone_of, require_stored, weighted_sum
from repertoire.networks.masks import Backbone, LowRank
from repertoire.networks.mlp import MLP, Array, Layers


class LowRankModel(AbstractModel):
    """W + BA/(m+1) + m/(m+1)·Σ wᵢBᵢAᵢ. Products are mixed, never factors."""

    trainable: Groups
    backbone: Backbone
    own_share: Array
    priors: Layers

    @classmethod
    def new(cls, backbone: Backbone, rank: int, rng: np.random.Generator) -> "LowRankModel":
        up, down = {}, {}
        for name, weight in sorted(backbone.weights.items()):
            outputs, inputs = weight.shape
            up[name] = np.zeros((outputs, rank), np.float32)
            down[name] = (rng.uniform(-1, 1, (rank, inputs)) / np.sqrt(inputs)).astype(np.float32)
        nothing = weighted_sum([], [], backbone.weights)
        return cls({"up": up, "down": down}, backbone, np.float32(1), nothing)

    def own(self) -> LowRank:
        return LowRank(self.backbone, self.trainable["up"], self.trainable["down"])

    def changes(self) -> Layers:
        own = self.own().changes().items()
        return {name: self.own_share * change + self.priors[name] for name, change in own}

    def network(self) -> MLP:
        return MLP({n: self.backbone.weights[n] + change for n, change in self.changes().items()})


class RankSettings(Settings):
    rank: Count = 4


class LoRA(Method):
    """Each task alone."""

    Settings = RankSettings
    learners = ("ppo",)

    def new_actor(self) -> AbstractModel:
        return LowRankModel.new(backbone_of(self.setup), self.settings.rank, self.rng)

    def policy(self) -> LowRank:
        return jax.device_get(self.models["actor"]).own()


class ComposedSettings(RankSettings, RetrievalSettings):
    pass


class ComposedLoRA(AbstractRetrieving):
    """With AMSC's retrieval. Storing cuts the blend back to the rank, which can change it."""

    Settings = ComposedSettings
    settings: ComposedSettings
    learners = ("ppo",)

    @classmethod
    def check(cls, settings: Any, tasks: list[str], library: Library | None) -> None:
        require_stored(library, LowRank)
        super().check(settings, tasks, library)

    def new_actor(self) -> AbstractModel:
        return LowRankModel.new(backbone_of(self.setup), self.settings.rank, self.rng)

    def prior(self, task: str) -> Layers:
        stored = self.setup.library.stored(task)
        assert isinstance(stored, LowRank)
        return stored.changes()

    def store(self) -> Keepsake:
        actor = jax.device_get(self.models["actor"])
        nearest = LowRank.nearest(actor.backbone, actor.changes(), self.settings.rank)
        return dataclasses.replace(super().store(), policy=nearest)
