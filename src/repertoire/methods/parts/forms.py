"""The forms in which a task's policy is trained, stored, and offered to later tasks."""

import abc
from typing import Any, ClassVar, Literal

import jax
import numpy as np

from repertoire.core.settings import Count, NonNegative, Settings
from repertoire.learners.model import AbstractModel
from repertoire.library.library import Library
from repertoire.methods.base import Mixing, Setup, StoredTask, require_stored
from repertoire.methods.low_rank import LowRankModel
from repertoire.methods.masked import BlendedModel, backbone_of, prior_of, with_blend
from repertoire.methods.parts.base import Part
from repertoire.networks.masks import AbstractMask, LowRank, Mask, PackedMask
from repertoire.networks.mlp import AbstractStored, Layers


class Form(Part, abc.ABC):
    kind: ClassVar[type[AbstractStored]]
    """What it stores, and so what it can reuse."""

    def check(self, settings: Any, tasks: list[str], library: Library | None) -> None:
        require_stored(library, self.kind)

    @abc.abstractmethod
    def new_actor(self, settings: Any, setup: Setup, rng: np.random.Generator) -> AbstractModel:
        """A new policy with no priors."""

    @abc.abstractmethod
    def prior(self, settings: Any, stored: AbstractStored) -> Layers:
        """What a finished task's policy adds to a blend."""

    @abc.abstractmethod
    def store(
        self, settings: Any, actor: AbstractModel, mixing: Mixing, library: Library
    ) -> StoredTask: ...


class MaskSettings(Settings):
    normalise: bool = True
    """Scale each layer's scores to norm 1 before blending."""
    storage: Literal["float", "binary", "ternary"] = "float"
    """Quantise scores when they are stored, as in Appendix A. Ternary changes the policy."""
    storage_threshold: NonNegative = 0.5
    """Ternary zeroes scores within this many times their layer's root mean square."""


class Masks(Form):
    """Scores that gate the weights of a frozen network (Nath et al. 2026, section 3)."""

    Settings = MaskSettings
    kind = AbstractMask

    def new_actor(
        self, settings: MaskSettings, setup: Setup, rng: np.random.Generator
    ) -> BlendedModel:
        return BlendedModel.new(setup, rng, normalise=settings.normalise)

    def prior(self, settings: MaskSettings, stored: AbstractStored) -> Layers:
        return prior_of(stored, normalise=settings.normalise)

    def store(
        self, settings: MaskSettings, actor: AbstractModel, mixing: Mixing, library: Library
    ) -> StoredTask:
        mask = actor.stored()
        assert isinstance(mask, Mask)
        if settings.storage == "binary":
            return StoredTask(PackedMask.binary(mask))
        if settings.storage == "ternary":
            return StoredTask(PackedMask.ternary(mask, settings.storage_threshold, exact=False))
        return with_blend(StoredTask(mask), mixing, library, normalised=settings.normalise)


class RankSettings(Settings):
    rank: Count = 4
    """The rank of each layer's change."""


class LowRanks(Form):
    """Low-rank changes to a frozen network (Hu et al. 2022; Nath et al. 2026, Appendix A).

    Storing cuts a blend back to the rank, which can change the policy.
    """

    Settings = RankSettings
    kind = LowRank

    def new_actor(
        self, settings: RankSettings, setup: Setup, rng: np.random.Generator
    ) -> LowRankModel:
        return LowRankModel.new(backbone_of(setup), settings.rank, rng)

    def prior(self, settings: RankSettings, stored: AbstractStored) -> Layers:
        assert isinstance(stored, LowRank)
        return stored.changes()

    def store(
        self, settings: RankSettings, actor: AbstractModel, mixing: Mixing, library: Library
    ) -> StoredTask:
        model = jax.device_get(actor)
        return StoredTask(LowRank.nearest(model.backbone, model.changes(), settings.rank))
