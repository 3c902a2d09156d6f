"""What `mask-lc` and `mosaic` share: every network is a trained mix of masks."""

from dataclasses import dataclass, field

import numpy as np

from repertoire.core.errors import InputError
from repertoire.core.records import Record
from repertoire.core.settings import Settings
from repertoire.learners.base import learner_class
from repertoire.learners.model import AbstractModel, Models
from repertoire.library.library import Library
from repertoire.methods.base import Mixing, Setup, StoredTask, require_stored
from repertoire.methods.masked import AbstractMasked, BlendedModel, prior_of, with_blend
from repertoire.methods.mixing import MixedModel
from repertoire.networks.gates import unit
from repertoire.networks.masks import AbstractMask
from repertoire.networks.mlp import Layers


class MixingSettings(Settings):
    normalise: bool = False
    """Scale each layer's scores to norm 1 before mixing."""


def require_mixable(library: Library | None) -> None:
    require_stored(library, AbstractMask)
    if library and library.was_widened:
        raise InputError(f"mixes every mask, and those of {library.name} differ in size.")
    if library and library.tasks and not learner_class(library.manifest.learner).traits.on_policy:
        raise InputError("mixes critics too, which a library does not keep.")


def new_model(
    settings: MixingSettings, setup: Setup, rng: np.random.Generator, role: str
) -> AbstractModel:
    """Off policy, the masks are continuous."""
    continuous = not setup.traits.on_policy
    return BlendedModel.new(setup, rng, role, normalise=settings.normalise, continuous=continuous)


def masked(model: AbstractModel) -> AbstractMasked:
    assert isinstance(model, AbstractMasked)
    return model


@dataclass
class Mixture(Record):
    sources: list[str] = field(default_factory=list)
    """The finished tasks that are mixed into this one."""
    critic_scores: dict[str, dict[str, Layers]] = field(default_factory=dict)
    """By task and role. The library keeps only policies."""

    def mix(
        self, models: Models, library: Library, sources: list[str], shares: list[float]
    ) -> Models:
        """`models` with `sources` mixed into each. The first of `shares` is the task's own."""
        self.sources, mixed = sources, Models()
        for role, model in models.items():
            own = masked(model)
            scores = [self._scores(library, task, role, own.normalise) for task in sources]
            mixed[role] = MixedModel.of(own, scores, shares)
        return mixed

    def mixing(self, models: Models, task: str) -> Mixing:
        return {
            layer if role == "actor" else f"{role}/{layer}": shares
            for role, model in models.items()
            if isinstance(model, MixedModel)
            for layer, shares in model.shares([task, *self.sources]).items()
        }

    def store(self, models: Models, task: str, library: Library) -> StoredTask:
        masks = {role: masked(model).stored() for role, model in models.items()}
        stored, normalised = StoredTask(masks.pop("actor")), masked(models["actor"]).normalise
        self.critic_scores[task] = {role: mask.scores for role, mask in masks.items()}
        return with_blend(stored, self.mixing(models, task), library, normalised=normalised)

    def _scores(self, library: Library, task: str, role: str, normalise: bool) -> Layers:
        if role == "actor":
            return prior_of(library.stored(task), normalise=normalise)
        scores = self.critic_scores[task][role].items()
        return {name: unit(layer) if normalise else layer for name, layer in scores}
