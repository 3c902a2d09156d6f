"""Selective experience replay (Isele and Cosgun 2018), adapted to PPO."""

import numpy as np

from repertoire.core.ring import Ring
from repertoire.core.settings import Count, Settings, Share, Whole
from repertoire.learners.model import AbstractModel, Rows
from repertoire.methods.base import Iteration, Method, Setup
from repertoire.methods.baselines.finetune import carried_network
from repertoire.methods.baselines.memory import TopRows
from repertoire.methods.dense import DenseModel


class SERSettings(Settings):
    fifo: Count = 2000
    """Rows in the short-term memory."""
    episodic: Count = 20_000
    """Rows in the long-term memory."""
    fifo_ratio: Share = 0.5
    replay_batch: Count = 256
    replay_epochs: Whole = 4
    """Extra gradient steps after each iteration."""


class Reservoir(Method):
    """One network that replays a uniform sample of all its steps (Isele and Cosgun 2018)."""

    Settings = SERSettings
    settings: SERSettings
    learners = ("ppo",)
    boundaries = "unused"
    isolates = False
    starts_from_library = False
    keeps_optimiser: tuple[str, ...] = ("trunk", "heads")

    def __init__(self, settings: SERSettings, setup: Setup) -> None:
        super().__init__(settings, setup)
        self.fifo, self.episodic = Ring(settings.fifo), TopRows.of(settings.episodic)

    def new_actor(self) -> AbstractModel:
        return DenseModel.of(carried_network(self))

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
    """It replays the largest temporal-difference errors instead (Isele and Cosgun 2018)."""

    def keys(self, rows: Rows) -> np.ndarray:
        return rows.surprise
