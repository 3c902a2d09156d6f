"""Models that train scores over the library's frozen backbone."""

import abc
import dataclasses
from collections.abc import Sequence
from typing import Any

import equinox as eqx
import jax
import numpy as np

from repertoire.core.errors import InputError
from repertoire.core.seeds import stream
from repertoire.learners.model import AbstractModel, Groups
from repertoire.library.library import Library
from repertoire.methods.base import Keepsake, Method, Setup
from repertoire.networks.masks import AbstractMask, Backbone, Mask, gate, unit
from repertoire.networks.mlp import MLP, Array, Layers


def backbone_of(setup: Setup, role: str = "actor") -> Backbone:
    def draw() -> Backbone:
        return Backbone.draw(setup.architectures[role], stream(setup.seed, "backbone", role))

    return setup.library.shared(f"backbone/{role}", draw)


def new_trainable(method: Method, role: str = "actor") -> Groups:
    scores = backbone_of(method.setup, role).new_scores(method.rng)
    return {"scores": scores, "norm": method.setup.architectures[role].new_norm()}


def prior_of(library: Library, task: str, *, normalise: bool) -> Layers:
    mask = library.stored(task)
    assert isinstance(mask, AbstractMask)
    return {name: unit(layer) if normalise else layer for name, layer in mask.prior().items()}


def weighted_sum(priors: Sequence[Layers], weights: Any, like: Layers) -> Layers:
    total = {name: np.zeros(layer.shape, np.float32) for name, layer in like.items()}
    for prior, weight in zip(priors, np.asarray(weights, np.float32), strict=True):
        for name, layer in prior.items():
            total[name] += weight * layer
    return total


def with_blend(kept: Keepsake, method: Method) -> Keepsake:
    """`kept` with a note of how its mask was composed, so that `explain` can take it apart."""
    shares, library = method.mixing(), method.setup.library
    sources = {source for layer in shares.values() for source in layer}
    blend = {
        "shares": shares,
        "sources": {
            each.name: each.policy for each in library.manifest.tasks if each.name in sources
        },
        "normalised": method.settings.normalise,
    }
    return dataclasses.replace(kept, notes=kept.notes | {"blend": blend})


def require_stored(library: Library | None, kind: type = AbstractMask) -> None:
    """Refuse a library whose policies this method could not reuse."""
    if library is None:
        return
    for task in library.tasks:
        if not isinstance(library.stored(task), kind):
            method = library.entry(task).method
            raise InputError(f"cannot reuse {task!r} of {library.name}, which {method} stored.")


class AbstractMasked(AbstractModel):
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
    def alone(cls, trainable: Groups, backbone: Backbone, **options: Any) -> "BlendedModel":
        nothing = weighted_sum([], [], backbone.weights)
        return cls(trainable, backbone, np.float32(1), nothing, **options)

    def compose(self, name: str, own: Array) -> Array:
        return self.own_share * own + self.priors[name]
