"""Linear combinations of all earlier masks (Ben-Iwhiwhu et al. 2023)."""

from typing import Any, ClassVar

from repertoire.core.errors import InputError
from repertoire.core.settings import Settings
from repertoire.learners.model import AbstractModel
from repertoire.library.library import Library
from repertoire.methods.base import Keepsake, Method, Setup
from repertoire.methods.masked import (
    BlendedModel,
    backbone_of,
    new_trainable,
    prior_of,
    require_stored,
    with_blend,
)
from repertoire.methods.mixing import MixedModel
from repertoire.networks.masks import unit
from repertoire.networks.mlp import Layers


class MixingSettings(Settings):
    normalise: bool = False
    """Scale each layer's scores to norm 1 before mixing."""


class AbstractMixing(Method):
    """Every network is a `MixedModel`. On SAC the critics are too, with continuous masks."""

    def __init__(self, settings: Any, setup: Setup) -> None:
        super().__init__(settings, setup)
        self.sources: list[str] = []
        self.critic_scores: dict[str, dict[str, Layers]] = {}
        """By task and role. The library keeps only policies."""

    @classmethod
    def check(cls, settings: Any, tasks: list[str], library: Library | None) -> None:
        require_stored(library)
        if library and library.tasks and library.manifest.learner == "sac":
            raise InputError("mixes critics too, which a library does not keep.")
        super().check(settings, tasks, library)

    def new_actor(self) -> AbstractModel:
        return self._new_model("actor")

    def new_critic(self, role: str) -> AbstractModel:
        return self._new_model(role)

    def _new_model(self, role: str) -> AbstractModel:
        return BlendedModel.alone(
            new_trainable(self, role),
            backbone_of(self.setup, role),
            normalise=self.settings.normalise,
            continuous=self.setup.learner.name == "sac",
        )

    def mix(self, sources: list[str], shares: list[float]) -> None:
        """Mix `sources` into every model. The first of `shares` is the task's own."""
        self.sources = sources
        for role, model in self.models.items():
            self.models[role] = MixedModel.of(
                model, [self._scores(t, role) for t in sources], shares
            )

    def _scores(self, task: str, role: str) -> Layers:
        if role == "actor":
            return prior_of(self.setup.library, task, normalise=self.settings.normalise)
        scores = self.critic_scores[task][role].items()
        return {name: unit(layer) if self.settings.normalise else layer for name, layer in scores}

    def store(self) -> Keepsake:
        critics = {role: m.stored().scores for role, m in self.models.items() if role != "actor"}
        self.critic_scores[self.task.name] = critics
        return with_blend(super().store(), self)

    def mixing(self) -> dict[str, dict[str, float]]:
        return {
            layer if role == "actor" else f"{role}/{layer}": shares
            for role, model in self.models.items()
            for layer, shares in model.shares([self.task.name, *self.sources]).items()
        }


class MaskLC(AbstractMixing):
    """All masks start with equal shares."""

    Settings: ClassVar[type[Any]] = MixingSettings

    def begin_task(self) -> None:
        super().begin_task()
        earlier = self.setup.library.tasks
        self.mix(earlier, self.first_shares(len(earlier)))

    def first_shares(self, earlier: int) -> list[float]:
        return [1 / (earlier + 1)] * (earlier + 1)


class NormalisedSettings(MixingSettings):
    normalise: bool = True


class MaskLCNormalised(MaskLC):
    Settings = NormalisedSettings
    learners = ("ppo",)


class MaskBLC(MaskLC):
    """The new mask starts with half."""

    def first_shares(self, earlier: int) -> list[float]:
        return [1 / 2] + [1 / (2 * earlier)] * earlier if earlier else [1.0]
