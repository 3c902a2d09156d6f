"""The recipe behind AMSC and its variants: embed, select, compose, and store in some form."""

import dataclasses
from typing import Any, ClassVar

import numpy as np

from repertoire.core.errors import InputError
from repertoire.core.settings import joined
from repertoire.learners.model import AbstractModel
from repertoire.library.library import Library
from repertoire.methods.base import Iteration, Method, Mixing, Retrieval, Setup, StoredTask
from repertoire.methods.parts.base import Part
from repertoire.methods.parts.composition import Blend, Composer, Composition
from repertoire.methods.parts.embedding import Embedder, Known
from repertoire.methods.parts.forms import Form, Masks
from repertoire.methods.parts.selection import Candidates, Selector, Situation, Sparsemax
from repertoire.networks.mlp import Layers


class Reuse(Method):
    """Finds the finished tasks that resemble this one, and blends their policies into its own.

    A subclass swaps any of the four parts. Its `Settings` then gain those of its parts.
    """

    embedder: ClassVar[Embedder] = Embedder()
    selector: ClassVar[Selector] = Sparsemax()
    composer: ClassVar[Composer] = Blend()
    form: ClassVar[Form] = Masks()
    columns: ClassVar[tuple[str, ...]] = ("support",)

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        cls.Settings = joined(cls, [cls.Settings, *(part.Settings for part in cls.parts())])

    def __init__(self, settings: Any, setup: Setup) -> None:
        super().__init__(settings, setup)
        # Both are worked out from the library, which does not change during a task.
        self._known: Known | None = None
        self._priors: dict[str, Layers] = {}

    @classmethod
    def parts(cls) -> list[Part]:
        named = cls.form, cls.embedder, cls.selector, cls.composer
        return [part for each in named for part in each.parts()]

    @classmethod
    def check(cls, settings: Any, tasks: list[str], library: Library | None) -> None:
        if cls is Reuse:
            raise InputError("is a base for recipes. Name a subclass, such as amsc.")
        for part in cls.parts():
            part.check(settings, tasks, library)

    @classmethod
    def code(cls, settings: Any) -> list[object]:
        return [cls, *cls.parts(), settings.new_embedding()]

    @property
    def support(self) -> int:
        return len(self.composition.priors)

    def begin_task(self) -> None:
        self._drop_priors()
        super().begin_task()
        self.tracker = self.embedder.new_state(self.settings, self.task.adapter, self.setup.library)

    def new_actor(self) -> AbstractModel:
        return self.form.new_actor(self.settings, self.setup, self.rng)

    def restart(self) -> None:
        super().restart()
        self._drop_priors()

    def after_iteration(self, iteration: Iteration) -> Retrieval | None:
        self.track(iteration)
        if self.task.is_taught:
            # A blend would undo the clone.
            return None
        situation = Situation(
            self.settings,
            self.rng,
            task=self.task.name,
            iteration=iteration.number,
            step=iteration.step,
            support=self.support,
            state=self.selection,
            aids=iteration.aids,
        )
        if not self.selector.is_due(situation) or not (similarities := self.similarities()):
            return None
        assert self._known
        names, values = list(similarities), np.array(list(similarities.values()))
        candidates = Candidates(names, values, self._known.entries)
        weights = self.selector.weights(situation, candidates)
        chosen = {name: float(w) for name, w in zip(names, weights, strict=True) if w > 0}
        own = self.selector.own_share(situation, candidates, len(chosen))
        self._compose(own, chosen, iteration)
        return Retrieval(names, values, weights)

    def track(self, iteration: Iteration, *, rarely: bool = False) -> None:
        """Add the iteration to the embedding. If nothing is retrieved by it, `rarely` will do."""
        settings, library = self.settings, self.setup.library
        # At iterations 1, 2, 4, 8 and so on.
        if not rarely or iteration.number.bit_count() == 1:
            self.embedder.track(
                settings, self.tracker, iteration, self.task.adapter, library, self.rng
            )

    def similarities(self) -> dict[str, float]:
        """The cosine with each candidate; nothing until this task has an embedding."""
        if self._known is None:
            library = self.setup.library
            offered = [e for e in library.manifest.tasks if self.selector.offers(self.settings, e)]
            self._known = Known.of(library, offered)
        return self._known.similarities(self.tracker)

    def mixing(self) -> Mixing:
        return self.composer.mixing(self.composition, self.models["actor"])

    def store(self) -> StoredTask:
        settings, library = self.settings, self.setup.library
        self._known, self._priors = None, {}
        stored = self.form.store(settings, self.models["actor"], self.mixing(), library)
        embedding = self.embedder.finish(settings, self.tracker, library)
        return dataclasses.replace(stored, embedding=embedding)

    def _drop_priors(self) -> None:
        self.selection = self.selector.new_state()
        self.composition = Composition({self.task.name: 1.0})

    def _compose(self, own: float, weights: dict[str, float], iteration: Iteration) -> None:
        priors = {name: (1 - own) * weight for name, weight in weights.items()}
        self.composition.shares = {self.task.name: own} | priors
        self.models["actor"], rewritten = self.composer.compose(
            self.settings, self.composition, self.models["actor"], self._prior
        )
        if rewritten:
            iteration.reset_optimiser(rewritten)

    def _prior(self, task: str) -> Layers:
        if task not in self._priors:
            self._priors[task] = self.form.prior(self.settings, self.setup.library.stored(task))
        return self._priors[task]
