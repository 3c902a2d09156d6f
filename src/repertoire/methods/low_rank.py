"""Low-rank changes to the backbone in place of masks (Nath et al. 2026, Appendix A)."""

import numpy as np

from repertoire.learners.model import AbstractModel, Groups
from repertoire.methods.masked import weighted_sum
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
        return self.backbone.changed(self.changes())
