"""Models that train scores over the library's frozen backbone."""

import abc
import dataclasses
from collections.abc import Sequence

import equinox as eqx
import jax
import numpy as np

from repertoire.core.seeds import stream
from repertoire.learners.model import AbstractModel, Groups
from repertoire.library.library import Library
from repertoire.methods.base import Mixing, Setup, StoredTask
from repertoire.networks.gates import gate, unit
from repertoire.networks.masks import AbstractMask, Backbone, Mask
from repertoire.networks.mlp import MLP, AbstractStored, Array, Layers


def backbone_of(setup: Setup, role: str = "actor") -> Backbone:
    def draw() -> Backbone:
        return Backbone.draw(setup.architectures[role], stream(setup.seed, "backbone", role))

    return setup.library.shared(f"backbone/{role}", draw)


def prior_of(mask: AbstractStored, *, normalise: bool) -> Layers:
    """The scores that a stored mask adds to a blend."""
    assert isinstance(mask, AbstractMask)
    return {name: unit(layer) if normalise else layer for name, layer in mask.prior().items()}


def weighted_sum(priors: Sequence[Layers], weights: Sequence[float], like: Layers) -> Layers:
    total = {name: np.zeros(layer.shape, np.float32) for name, layer in like.items()}
    for prior, weight in zip(priors, np.asarray(weights, np.float32), strict=True):
        for name, layer in prior.items():
            total[name] += weight * layer
    return total


def with_blend(
    stored: StoredTask, shares: Mixing, library: Library, *, normalised: bool
) -> StoredTask:
    """`stored` with a note of how its mask was composed, so that `explain` can take it apart."""
    names = {source for layer in shares.values() for source in layer}
    sources = {each.name: each.policy for each in library.manifest.tasks if each.name in names}
    blend = {"shares": shares, "sources": sources, "normalised": normalised}
    return dataclasses.replace(stored, notes=stored.notes | {"blend": blend})


class AbstractMasked(AbstractModel):
    """Its groups are `scores`, one for each weight of the backbone, and `norm`."""

    trainable: Groups
    backbone: Backbone
    normalise: bool = eqx.field(static=True, default=True, kw_only=True)
    continuous: bool = eqx.field(static=True, default=False, kw_only=True)

    @abc.abstractmethod
    def compose(self, name: str, own: Array) -> Array:
        """One layer's composed scores, from the task's own."""

    def composed(self) -> Layers:
        scores = self.trainable["scores"].items()
        return {name: self.compose(name, unit(s) if self.normalise else s) for name, s in scores}

    def network(self) -> MLP:
        gates = {name: gate(scores, self.continuous) for name, scores in self.composed().items()}
        return self.backbone.gated(gates, self.trainable["norm"])

    def stored(self) -> Mask:
        scores, norm = jax.device_get((_composed(self), self.trainable["norm"]))
        return Mask(self.backbone, norm, scores, self.continuous)


@jax.jit
def _composed(model: AbstractMasked) -> Layers:
    return model.composed()


class BlendedModel(AbstractMasked):
    """Equation 9: C = unit(S)/(m+1) + m/(m+1)·Σ wᵢ unit(Sᵢ*).

    The second term is summed at each retrieval, so a step costs the same however many priors
    there are.
    """

    own_share: Array
    priors: Layers

    @classmethod
    def new(
        cls, setup: Setup, rng: np.random.Generator, role: str = "actor", **options: bool
    ) -> "BlendedModel":
        """Random scores and no priors. The options are `normalise` and `continuous`."""
        backbone = backbone_of(setup, role)
        trainable = {
            "scores": backbone.new_scores(rng),
            "norm": setup.architectures[role].new_norm(),
        }
        return cls.alone(trainable, backbone, **options)

    @classmethod
    def alone(cls, trainable: Groups, backbone: Backbone, **options: bool) -> "BlendedModel":
        nothing = weighted_sum([], [], backbone.weights)
        return cls(trainable, backbone, np.float32(1), nothing, **options)

    def compose(self, name: str, own: Array) -> Array:
        return self.own_share * own + self.priors[name]
