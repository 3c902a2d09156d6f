"""Putting the chosen priors into the actor."""

import abc
import dataclasses
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from repertoire.core.errors import InputError
from repertoire.core.records import Record
from repertoire.core.settings import Settings
from repertoire.learners.model import AbstractModel
from repertoire.methods.base import Mixing
from repertoire.methods.low_rank import LowRankModel
from repertoire.methods.masked import AbstractMasked, BlendedModel, weighted_sum
from repertoire.methods.mixing import MixedModel
from repertoire.methods.parts.base import Part
from repertoire.networks.mlp import Layers

Prior = Callable[[str], Layers]
"""Gives what a finished task adds to a blend."""


@dataclass
class Composition(Record):
    shares: dict[str, float]
    """As last retrieved, with the task's own first. They sum to 1."""
    trained: list[str] = field(default_factory=list)
    """The priors whose shares the actor trains, if it does."""

    @property
    def priors(self) -> list[str]:
        return list(self.shares)[1:]


class Composed(NamedTuple):
    actor: AbstractModel
    rewritten: tuple[str, ...] = ()
    """The groups of `trainable` whose optimiser must start again."""


class Composer(Part, abc.ABC):
    @abc.abstractmethod
    def compose(
        self, settings: Any, state: Composition, actor: AbstractModel, prior: Prior
    ) -> Composed:
        """`actor` with the priors in `state.shares`."""

    def mixing(self, state: Composition, actor: AbstractModel) -> Mixing:
        if state.trained and isinstance(actor, MixedModel):
            return actor.shares(list(state.shares))
        return {"all": state.shares}


class Blend(Composer):
    """Every layer takes the retrieved shares (Nath et al. 2026, Equation 9)."""

    def compose(
        self, settings: Any, state: Composition, actor: AbstractModel, prior: Prior
    ) -> Composed:
        assert isinstance(actor, BlendedModel | LowRankModel)
        own, *shares = state.shares.values()
        total = weighted_sum(list(map(prior, state.priors)), shares, actor.priors)
        return Composed(dataclasses.replace(actor, own_share=np.float32(own), priors=total))


class TrainedBlend(Composer):
    """Each layer trains its shares. They start as retrieved, and again if the support changes."""

    def compose(
        self, settings: Any, state: Composition, actor: AbstractModel, prior: Prior
    ) -> Composed:
        if not isinstance(actor, AbstractMasked):
            raise InputError("Only masks can be blended in shares that are trained.")
        if state.priors == state.trained:
            return Composed(actor)
        state.trained, shares = state.priors, list(state.shares.values())
        return Composed(MixedModel.of(actor, list(map(prior, state.priors)), shares), ("mixing",))


class EitherBlendSettings(Settings):
    per_layer: bool = False
    """Train each layer's shares of the priors, starting from the similarity weights."""


class EitherBlend(Composer):
    """`Blend`, or `TrainedBlend` if `per_layer` is set."""

    Settings = EitherBlendSettings

    def compose(
        self, settings: Any, state: Composition, actor: AbstractModel, prior: Prior
    ) -> Composed:
        chosen = TrainedBlend() if settings.per_layer else Blend()
        return chosen.compose(settings, state, actor, prior)
