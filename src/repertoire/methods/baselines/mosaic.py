"""MOSAIC (Nath et al. 2026): mix the masks of tasks that are similar enough and did better."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from repertoire.core.settings import Count, Number, Positive
from repertoire.learners.model import AbstractModel
from repertoire.library.library import Library
from repertoire.methods.base import Iteration, Method, Mixing, Retrieval, Setup, StoredTask
from repertoire.methods.baselines.mixture import (
    MixingSettings,
    Mixture,
    masked,
    new_model,
    require_mixable,
)
from repertoire.methods.parts.embedding import EmbeddedSettings, Embedder, Known

_RECENT_EPISODES = 10


class MosaicSettings(MixingSettings, EmbeddedSettings):
    select_every: Count = 10
    """Iterations between selections."""
    threshold: Number = 0.5
    """The least cosine at which a task is admitted."""
    least_performance: Positive = 1e-3
    """Sources share in proportion to their performance, or to this if it is greater."""


def starting_shares(performance: float, sources: Sequence[float], least: float) -> list[float]:
    """The task's own share, then its sources'. The better it already does, the more it keeps."""
    own = (1 + float(np.clip(performance, 0, 0.9999))) / 2
    weights = np.maximum(sources, least)
    return [own, *((1 - own) * weights / weights.sum()).tolist()]


class Mosaic(Method):
    """MOSAIC: a trained mix of the masks of similar tasks that did better (Nath et al. 2026)."""

    Settings = MosaicSettings
    settings: MosaicSettings
    columns = ("performance",)
    embedder = Embedder()

    def __init__(self, settings: MosaicSettings, setup: Setup) -> None:
        super().__init__(settings, setup)
        self.mixture = Mixture()

    @classmethod
    def defaults(cls, benchmark: dict[str, Any]) -> dict[str, Any]:
        return benchmark | benchmark.get("mosaic", {})

    @classmethod
    def check(cls, settings: Any, tasks: list[str], library: Library | None) -> None:
        require_mixable(library)
        cls.embedder.check(settings, tasks, library)

    @classmethod
    def code(cls, settings: MosaicSettings) -> list[object]:
        return [cls, settings.new_embedding()]

    def begin_task(self) -> None:
        super().begin_task()
        self.tracker = self.embedder.new_state(self.settings, self.task.adapter, self.setup.library)
        self.performance = 0.0
        self.recent_scores: list[float] = []
        self._mix([], [1.0])

    def restart(self) -> None:
        super().restart()
        self._mix([], [1.0])

    def new_actor(self) -> AbstractModel:
        return new_model(self.settings, self.setup, self.rng, "actor")

    def new_critic(self, role: str) -> AbstractModel:
        return new_model(self.settings, self.setup, self.rng, role)

    def admits(self, source_performance: float) -> bool:
        return source_performance > self.performance

    def similarities(self) -> dict[str, float]:
        library = self.setup.library
        return Known.of(library, library.manifest.tasks).similarities(self.tracker)

    def after_iteration(self, iteration: Iteration) -> Retrieval | None:
        settings, library = self.settings, self.setup.library
        self.embedder.track(settings, self.tracker, iteration, self.task.adapter, library, self.rng)
        self._measure(iteration)
        if iteration.number % settings.select_every:
            return None
        similarities = self.similarities()
        known = {task: library.entry(task).notes.get("performance", 0.0) for task in similarities}
        similar = (task for task, cosine in similarities.items() if cosine >= settings.threshold)
        if not (chosen := [task for task in similar if self.admits(known[task])]):
            return None
        for role, model in self.models.items():
            composed = {"scores": masked(model).stored().scores}
            self.models[role] = model.with_trainable(model.trainable | composed)
        performances = [known[task] for task in chosen]
        shares = starting_shares(self.performance, performances, settings.least_performance)
        self._mix(chosen, shares)
        iteration.reset_optimiser(["mixing"])
        weights = dict(zip(chosen, np.divide(shares[1:], 1 - shares[0]), strict=True))
        values = np.array([(cosine, weights.get(t, 0)) for t, cosine in similarities.items()])
        return Retrieval(list(similarities), *values.T)

    def mixing(self) -> Mixing:
        return self.mixture.mixing(self.models, self.task.name)

    def store(self) -> StoredTask:
        library = self.setup.library
        stored = self.mixture.store(self.models, self.task.name, library)
        embedding = self.embedder.finish(self.settings, self.tracker, library)
        notes = stored.notes | {"performance": self.performance}
        return StoredTask(stored.policy, embedding, notes)

    def _mix(self, sources: list[str], shares: list[float]) -> None:
        self.models = self.mixture.mix(self.models, self.setup.library, sources, shares)

    def _measure(self, iteration: Iteration) -> None:
        """On PPO, over the last rollout's episodes. On SAC, over the last ten."""
        steps, scoring = iteration.experience, self.task.scoring
        outcomes = steps.successes if scoring.success else steps.returns
        scores = outcomes[steps.completed].astype(float)
        # The benchmarks' returns are from 0 to 1 already; other tasks' need their score range.
        if scoring.range and scoring.range != (0, min(scoring.range[1], 1)):
            scores = (scores - scoring.range[0]) / np.ptp(scoring.range)
        recent = scores.tolist()
        if iteration.rows is None:
            recent = self.recent_scores = (self.recent_scores + recent)[-_RECENT_EPISODES:]
        # A rollout in which no episode ended says nothing new.
        if recent:
            self.performance = float(np.mean(recent))


class MosaicNoGate(Mosaic):
    """MOSAIC in which similarity alone decides: the ¬Iperf of Nath et al. 2026."""

    learners = ("ppo",)

    def admits(self, source_performance: float) -> bool:
        return True
