"""MOSAIC (Nath et al. 2026): mix the masks of tasks that are similar enough and did better."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from repertoire.core.settings import Count, Number, Positive
from repertoire.methods.base import Iteration, Keepsake, Retrieval
from repertoire.methods.embedded import AbstractEmbedded, EmbeddedSettings
from repertoire.methods.mask_lc import AbstractMixing, MixingSettings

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


class Mosaic(AbstractMixing, AbstractEmbedded):
    Settings = MosaicSettings
    settings: MosaicSettings
    columns = ("performance",)

    @classmethod
    def defaults(cls, benchmark: dict[str, Any]) -> dict[str, Any]:
        return benchmark | benchmark.get("mosaic", {})

    def begin_task(self) -> None:
        super().begin_task()
        self.performance = 0.0
        self.recent_scores: list[float] = []
        self.mix([], [1.0])

    def admits(self, source_performance: float) -> bool:
        return source_performance > self.performance

    def after_iteration(self, iteration: Iteration) -> Retrieval | None:
        self.track(iteration)
        self._measure(iteration)
        similarities = self.similarities()
        if iteration.number % self.settings.select_every or not similarities:
            return None
        known = {t: self.setup.library.entry(t).notes.get("performance", 0.0) for t in similarities}
        similar = (
            task for task, cosine in similarities.items() if cosine >= self.settings.threshold
        )
        if not (chosen := [task for task in similar if self.admits(known[task])]):
            return None
        for role, model in self.models.items():
            self.models[role] = model.having(model.trainable | {"scores": model.stored().scores})
        least = self.settings.least_performance
        shares = starting_shares(self.performance, [known[task] for task in chosen], least)
        self.mix(chosen, shares)
        iteration.reset_optimiser(["mixing"])
        weights = dict(zip(chosen, np.divide(shares[1:], 1 - shares[0]), strict=True))
        values = np.array([(cosine, weights.get(t, 0)) for t, cosine in similarities.items()])
        return Retrieval(list(similarities), *values.T)

    def _measure(self, iteration: Iteration) -> None:
        """On PPO, over the last rollout's episodes. On SAC, over the last ten."""
        steps, scoring = iteration.experience, self.task.scoring
        scores = (steps.successes if scoring.success else steps.returns)[steps.ended].astype(float)
        # The benchmarks' returns are from 0 to 1 already; other tasks' need their score range.
        if scoring.range and scoring.range != (0, min(scoring.range[1], 1)):
            scores = (scores - scoring.range[0]) / np.ptp(scoring.range)
        recent = scores.tolist()
        if iteration.rows is None:
            recent = self.recent_scores = (self.recent_scores + recent)[-_RECENT_EPISODES:]
        self.performance = float(np.mean(recent or [0.0]))

    def store(self) -> Keepsake:
        kept = super().store()
        return dataclasses.replace(kept, notes=kept.notes | {"performance": self.performance})


class MosaicNoGate(Mosaic):
    """Similarity alone decides: the paper's MOSAIC ¬Iperf."""

    learners = ("ppo",)

    def admits(self, source_performance: float) -> bool:
        return True
