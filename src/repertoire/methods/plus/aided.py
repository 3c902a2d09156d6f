"""The aids that need no earlier task, and `scratch-plus`, which has only those."""

import dataclasses
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from repertoire.core.seeds import stream
from repertoire.core.settings import Count, NonNegative, Settings, Share, Whole
from repertoire.learners.model import Replay
from repertoire.methods.base import Iteration, Keepsake, Method, Retrieval
from repertoire.methods.plus.guard import Guard, Validated
from repertoire.methods.plus.novelty import Novelty
from repertoire.methods.plus.payoff import Payoff
from repertoire.methods.plus.rehearsal import Rehearsal
from repertoire.methods.scratch import Scratch
from repertoire.networks.mlp import AbstractStored
from repertoire.tasks.lanes import Experience

_RARE = 0.5
"""The best episode is rehearsed while a smaller share of episodes pays."""
_SOLVED = 0.9
"""A validated score from which a policy acts in place of later ones that are not yet validated."""
_MOST_FOR_CLOSING = 0.2
"""Of the budget. A task too short to afford its last validation goes without."""


class AidSettings(Settings):
    novelty: NonNegative = 0.5
    """The bonus for a new observation, while the reward is not being found; 0 for none."""
    explore_after: Count = 1
    """Rewardless iterations before the bonus starts."""
    redraw_after: Whole = 32
    """Rewardless iterations before the policy starts afresh, doubling each time; 0 for never."""
    rehearsal: NonNegative = 1.0
    """On PPO, the weight of imitating the best episode while reward is rare; 0 for none."""
    guard: bool = True
    """Keep the best validated policy, in place of a later one that has regressed."""
    validation_episodes: Count = Field(3, le=1000)
    validation_share: Share = 0.05
    """Validation waits while it has had more than this share of the steps, but for the last."""


class AbstractAided(Method):
    settings: Any
    columns: ClassVar[tuple[str, ...]] = ("redraws",)

    @classmethod
    def reference(cls, learner: str) -> str:
        return "scratch-plus"

    def begin_task(self) -> None:
        super().begin_task()
        # A stream of their own, so that a task learned without priors goes as its reference's does.
        self.aid_rng = stream(self.setup.seed, "aids", self.task.name)
        self.novelty = Novelty.of(self.task.adapter, self.aid_rng)
        self.payoff, self.rehearsal, self.guard = Payoff(), Rehearsal(), Guard()
        self.redraws = self.validation_steps = self.validated_at = self.longest = 0
        self.lengths = np.zeros(1, int)
        self.closed = False

    def bonus(self, experience: Experience) -> np.ndarray | None:
        settings = self.settings
        if not settings.novelty or self.payoff.dry < settings.explore_after:
            return None
        return settings.novelty * self.novelty(experience, self.task.adapter)

    def replay(self, experience: Experience, minibatches: int, size: int) -> Replay | None:
        if not self.settings.rehearsal:
            return None
        self.rehearsal.observe(experience)
        lowest = experience.returns[experience.ended].min(initial=self.payoff.lowest)
        if self.payoff.rate >= _RARE or self.rehearsal.best_return <= lowest:
            return None
        shape = minibatches, max(size // 4, 1)
        weight = self.settings.rehearsal
        return self.rehearsal.replay(self.task.adapter, shape, weight, self.aid_rng)

    def after_iteration(self, iteration: Iteration) -> Retrieval | None:
        self.payoff.observe(iteration.experience)
        self._measure_episodes(iteration.experience.ended)
        wait = self.settings.redraw_after * (2 ** (self.redraws + 1) - 1)
        if wait and self.payoff.dry >= wait and not self.payoff.since:
            self.redraw(iteration)
        retrieval = super().after_iteration(iteration)
        self._validate(iteration)
        return retrieval

    def redraw(self, iteration: Iteration) -> None:
        iteration.reset_optimiser(list(self.models["actor"].trainable))
        self.redraws += 1
        self.rng = stream(self.setup.seed, "redraw", self.task.name, self.redraws)
        self.models["actor"] = self.new_actor()
        self.guard.note(iteration.step, "redrawn")

    @property
    def standing(self) -> Validated | None:
        """The validated policy, if it acts in place of the one in training."""
        kept = self.guard.kept
        solved = kept is not None and (kept.score or 0) >= _SOLVED
        return kept if self.closed or self.guard.regressed or solved else None

    def policy(self) -> AbstractStored:
        return self.standing.policy if self.standing else super().policy()

    def mixing(self) -> dict[str, dict[str, float]]:
        return self.standing.mixing if self.standing else super().mixing()

    def store(self) -> Keepsake:
        kept, standing = super().store(), self.standing
        if standing and self.guard.regressed:
            self.guard.note(self.task.steps, "rolled back", to=standing.step)
        notes = {"competence": self._competence(), "trail": self.guard.trail}
        return dataclasses.replace(kept, notes=kept.notes | notes)

    def _competence(self) -> float | None:
        if not self.standing:
            return None
        if self.standing.score is not None:
            return self.standing.score
        return float(self.standing.returns.mean() > self.payoff.lowest)

    def _measure_episodes(self, ended: np.ndarray) -> None:
        for row in ended:
            self.lengths = self.lengths + np.ones(len(row), int)
            if row.any():
                self.longest = max(self.longest, int(self.lengths.max()))
                self.lengths[row] = 0

    def _validate(self, iteration: Iteration) -> None:
        settings, budget = self.settings, self.task.steps
        cost = settings.validation_episodes * self.longest
        if self.closed or not 0 < cost <= _MOST_FOR_CLOSING * budget:
            return
        # The last validation comes while the budget can still pay for it.
        closing = budget - iteration.step < cost + 2 * self.setup.learner.iteration_steps
        affordable = self.validation_steps <= settings.validation_share * iteration.step
        # Often at first, when the policy changes fastest.
        due = self.payoff.since > 1.1 * self.validated_at
        if not (closing or (settings.guard and affordable and due)):
            return
        policy = super().policy()
        if played := iteration.validate(policy, settings.validation_episodes):
            self.validation_steps += int(played.lengths.sum())
            self.validated_at, self.closed = self.payoff.since, closing
            score = self.task.scoring(played.returns, played.successes)
            candidate = Validated(policy, super().mixing(), iteration.step, played.returns, score)
            self.guard.judge(candidate, may_refuse=settings.guard)


class ScratchPlus(AbstractAided, Scratch):
    Settings = AidSettings
