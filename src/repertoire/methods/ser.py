"""Selective experience replay (Isele and Cosgun 2018), adapted to PPO."""

import numpy as np

from repertoire.core.ring import Ring
from repertoire.core.settings import Count, Settings, Share, Whole
from repertoire.learners.model import Rows
from repertoire.methods.base import Iteration, Setup
from repertoire.methods.finetune import AbstractShared
from repertoire.methods.memory import TopRows


class SERSettings(Settings):
    fifo: Count = 2000
    """Rows in the short-term memory."""
    episodic: Count = 20_000
    """Rows in the long-term memory."""
    fifo_ratio: Share = 0.5
    replay_batch: Count = 256
    replay_epochs: Whole = 4
    """Extra gradient steps after each iteration."""


class Reservoir(AbstractShared):
    """The long-term memory is a uniform sample of all history."""

    Settings = SERSettings
    settings: SERSettings
    learners = ("ppo",)

    def __init__(self, settings: SERSettings, setup: Setup) -> None:
        super().__init__(settings, setup)
        self.fifo, self.episodic = Ring(settings.fifo), TopRows.of(settings.episodic)

    def keys(self, rows: Rows) -> np.ndarray:
        return self.rng.random(len(rows.value))

    def after_iteration(self, iteration: Iteration) -> None:
        assert iteration.rows is not None
        self.fifo.add(iteration.rows._asdict())
        self.episodic.offer(iteration.rows, self.keys(iteration.rows))
        size = self.settings.replay_batch
        recent = round(self.settings.fifo_ratio * size)
        for _ in range(self.settings.replay_epochs):
            parts = (
                Rows(**self.fifo.sample(self.rng, recent)),
                self.episodic.sample(self.rng, size - recent),
            )
            iteration.update(Rows(*map(np.concatenate, zip(*parts, strict=True))))


class Surprise(Reservoir):
    """The long-term memory keeps the largest temporal-difference errors."""

    def keys(self, rows: Rows) -> np.ndarray:
        return rows.surprise
