"""AMSC (Nath et al. 2026): embed the task, retrieve similar ones, and blend in their masks."""

import abc
import dataclasses
from typing import Any, ClassVar, Literal

import numpy as np

from repertoire.core.settings import Count, NonNegative, Positive
from repertoire.learners.model import AbstractModel
from repertoire.library.library import Library
from repertoire.methods.base import Iteration, Keepsake, Retrieval, Setup
from repertoire.methods.embedded import AbstractEmbedded, EmbeddedSettings
from repertoire.methods.masked import (
    BlendedModel,
    backbone_of,
    new_trainable,
    prior_of,
    require_stored,
    weighted_sum,
    with_blend,
)
from repertoire.networks.masks import Mask, PackedMask
from repertoire.networks.mlp import Layers
from repertoire.similarity.retrieval import retrieve


class RetrievalSettings(EmbeddedSettings):
    retrieve_every: Count = 1
    """Iterations between retrievals."""
    temperature: Positive = 1.0
    """Of sparsemax. Higher retrieves more priors."""


class AbstractRetrieving(AbstractEmbedded):
    """The recipe: `track`, then `select`, then `compose`. An ablation swaps one of them."""

    settings: RetrievalSettings
    columns: ClassVar[tuple[str, ...]] = ("support",)

    @property
    def support(self) -> int:
        return len(self.shares) - 1

    def begin_task(self) -> None:
        self.shares = {self.task.name: 1.0}
        super().begin_task()

    def after_iteration(self, iteration: Iteration) -> Retrieval | None:
        self.track(iteration)
        if not self.is_due(iteration) or not (similarities := self.similarities()):
            return None
        sources, values = list(similarities), np.array(list(similarities.values()))
        weights = self.select(sources, values)
        priors = {task: float(w) for task, w in zip(sources, weights, strict=True) if w > 0}
        own = self.own_share(len(priors), values)
        self.shares = {self.task.name: own} | {task: (1 - own) * w for task, w in priors.items()}
        self.compose(own, {task: self.shares[task] for task in priors}, iteration)
        return Retrieval(sources, values, weights)

    def is_due(self, iteration: Iteration) -> bool:
        return iteration.number % self.settings.retrieve_every == 0

    def select(self, sources: list[str], similarities: np.ndarray) -> np.ndarray:
        """Each candidate's weight. Those above zero are the support."""
        return retrieve(similarities, self.settings.temperature)

    def own_share(self, support: int, similarities: np.ndarray) -> float:
        return 1 / (support + 1)

    def compose(self, own: float, priors: dict[str, float], iteration: Iteration) -> None:
        """Give the actor these shares, which sum to 1."""
        actor = self.models["actor"]
        total = weighted_sum(list(map(self.prior, priors)), list(priors.values()), actor.priors)
        self.models["actor"] = dataclasses.replace(actor, own_share=np.float32(own), priors=total)

    @abc.abstractmethod
    def prior(self, task: str) -> Layers:
        """What a finished task adds to a blend."""

    def mixing(self) -> dict[str, dict[str, float]]:
        return {"all": self.shares}


class AMSCSettings(RetrievalSettings):
    normalise: bool = True
    """Scale each layer's scores to norm 1 before blending."""
    storage: Literal["float", "binary", "ternary"] = "float"
    """Quantise scores when they are stored, as in Appendix A. Ternary changes the policy."""
    storage_threshold: NonNegative = 0.5
    """Ternary zeroes scores within this many times their layer's root mean square."""


class AMSC(AbstractRetrieving):
    Settings: ClassVar[type[Any]] = AMSCSettings
    settings: AMSCSettings

    def __init__(self, settings: AMSCSettings, setup: Setup) -> None:
        super().__init__(settings, setup)
        self._priors: dict[str, Layers] = {}

    @classmethod
    def check(cls, settings: Any, tasks: list[str], library: Library | None) -> None:
        require_stored(library)
        super().check(settings, tasks, library)

    def new_actor(self) -> AbstractModel:
        backbone = backbone_of(self.setup)
        return BlendedModel.alone(new_trainable(self), backbone, normalise=self.settings.normalise)

    def prior(self, task: str) -> Layers:
        if task not in self._priors:
            library, normalise = self.setup.library, self.settings.normalise
            self._priors[task] = prior_of(library, task, normalise=normalise)
        return self._priors[task]

    def store(self) -> Keepsake:
        kept, settings = super().store(), self.settings
        assert isinstance(kept.policy, Mask)
        self._priors.clear()
        if settings.storage == "binary":
            return dataclasses.replace(kept, policy=PackedMask.binary(kept.policy))
        if settings.storage == "ternary":
            packed = PackedMask.ternary(kept.policy, settings.storage_threshold, exact=False)
            return dataclasses.replace(kept, policy=packed)
        return with_blend(kept, self)
