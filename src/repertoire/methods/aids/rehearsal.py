"""Imitating the task's best episode, so that a reward found once is not lost (Oh et al. 2018)."""

import math
from dataclasses import dataclass, field

import numpy as np

from repertoire.core.records import Record
from repertoire.learners.model import AbstractModel, Replay, Rows, take
from repertoire.tasks.adapter import Adapter
from repertoire.tasks.lanes import Experience

_LONGEST, _MOST_VALUES = 1000, 2**24
"""Only so many of an episode's last steps are kept, and fewer if observations are very wide."""

Steps = tuple[np.ndarray, np.ndarray]
"""Features and actions."""


def shortcut(features: np.ndarray, actions: np.ndarray) -> Steps:
    """Each observation with the action last taken there, which leaves out the episode's loops."""
    last = sorted({row.tobytes(): step for step, row in enumerate(features)}.values())
    return features[last], actions[last]


@dataclass
class Rehearsal(Record):
    best: Steps | None = None
    best_return: float = -math.inf
    unfinished: dict[str, Steps] = field(default_factory=dict)
    """By lane, the episode under way."""

    def observe(self, experience: Experience) -> None:
        returns = np.where(experience.ended, experience.returns, -np.inf)
        step, lane = np.unravel_index(returns.argmax(), returns.shape)
        if returns[step, lane] > self.best_return:
            self.best_return = float(returns[step, lane])
            self.best = shortcut(*self._episode(experience, int(lane), int(step)))
        steps, lanes = returns.shape
        self.unfinished = {
            str(lane): self._episode(experience, lane, steps) for lane in range(lanes)
        }

    def replay(
        self,
        adapter: Adapter,
        actor: AbstractModel,
        shape: tuple[int, int],
        weight: float,
        rng: np.random.Generator,
    ) -> Replay:
        """Steps of the best episode, (minibatches, rows), to be imitated and nothing else."""
        assert self.best is not None
        (features, actions), index = self.best, rng.integers(len(self.best[0]), size=shape)
        zeros = np.zeros(shape, np.float32)
        rows = Rows(*[zeros] * len(Rows._fields))._replace(
            inputs=take(actor.prepare(adapter.inputs(features)), index),
            allowed=np.broadcast_to(adapter.allowed, shape + adapter.allowed.shape),
            actions=actions[index],
            policy=np.zeros((*shape, adapter.sizes.outputs), np.float32),
            log_std=np.zeros((*shape, adapter.sizes.entries), np.float32),
        )
        return Replay(rows, zeros, imitation=zeros + weight / shape[1])

    def _episode(self, experience: Experience, lane: int, step: int) -> Steps:
        """The episode that is under way at `step`, up to there."""
        ends = np.flatnonzero(experience.ended[:step, lane])
        span = slice(ends[-1] + 1 if len(ends) else 0, step + 1)
        features, actions = experience.features[span, lane], experience.actions[span, lane]
        if not len(ends) and (earlier := self.unfinished.get(str(lane))):
            features, actions = map(np.concatenate, zip(earlier, (features, actions), strict=True))
        kept = min(_LONGEST, _MOST_VALUES // features.shape[1])
        return features[-kept:], actions[-kept:]
