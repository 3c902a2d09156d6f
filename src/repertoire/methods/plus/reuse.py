"""`amsc-plus`: AMSC that reuses only competent, relevant priors, and has the aids besides."""

import functools
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from pydantic import Field, computed_field

from repertoire.core.settings import Number, Share, Whole
from repertoire.core.store import checksum
from repertoire.experience.advisor import Advisor, Outlook
from repertoire.methods.amsc import AMSC, AMSCSettings
from repertoire.methods.base import Iteration
from repertoire.methods.layered import Layered
from repertoire.methods.plus.aided import AbstractAided, AidSettings


class AMSCPlusSettings(AidSettings, AMSCSettings):
    least_competence: Share = 0.5
    """Tasks whose validated score was lower are not offered as priors."""
    abstain: bool = True
    """Learn without priors if none is relevant, or if reuse keeps failing to find the reward."""
    least_similarity: Number = Field(0.5, ge=-1, le=1)
    """No prior is relevant unless the closest is this similar."""
    advisor: Path | None = None
    """A file from `repertoire experience update`, which then judges relevance instead."""
    per_layer: bool = False
    """Train each layer's shares of the priors, starting from the similarity weights."""
    settle_after: Whole = 10
    """Iterations from the first reward until retrieval stops, since each change of priors jolts
    the policy; 0 for never."""

    @functools.cached_property
    def advice(self) -> Advisor | None:
        return Advisor.load(self.advisor) if self.advisor else None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def advisor_checksum(self) -> str | None:
        return checksum(self.advice.learner.weights.tobytes()) if self.advice else None


class AMSCPlus(AbstractAided, Layered):
    Settings: ClassVar[type[Any]] = AMSCPlusSettings
    settings: AMSCPlusSettings
    columns = (*Layered.columns, *AbstractAided.columns)

    def begin_task(self) -> None:
        super().begin_task()
        self.relevant: bool | None = None

    def competence(self, task: str) -> float:
        """A task that was stored without being validated has the benefit of the doubt."""
        recorded = self.setup.library.entry(task).notes.get("competence")
        return 1.0 if recorded is None else recorded

    def offers(self, task: str) -> bool:
        return super().offers(task) and self.competence(task) >= self.settings.least_competence

    def is_due(self, iteration: Iteration) -> bool:
        settled = 0 < self.settings.settle_after < self.payoff.since
        # The first blend, and the first after a redraw, do not wait their turn.
        return self.relevant is None or (not settled and super().is_due(iteration))

    def select(self, sources: list[str], similarities: np.ndarray) -> np.ndarray:
        if self.relevant is None:
            best = int(similarities.argmax())
            outlook = Outlook(float(similarities[best]), self.competence(sources[best]))
            self.relevant = self._worth_reusing(outlook)
        return super().select(sources, similarities) * self.relevant

    def compose(self, own: float, priors: dict[str, float], iteration: Iteration) -> None:
        if self.guard.latest("reusing", "abstaining", "redrawn") in (None, "redrawn"):
            self.guard.note(iteration.step, "reusing" if priors else "abstaining")
        blend = Layered if self.settings.per_layer else AMSC
        blend.compose(self, own, priors, iteration)

    def redraw(self, iteration: Iteration) -> None:
        super().redraw(iteration)
        self.shares, self.mixed, self.relevant = {self.task.name: 1.0}, [], None

    def _worth_reusing(self, outlook: Outlook) -> bool:
        settings = self.settings
        if not settings.abstain:
            return True
        if self.redraws % 3 == 2:
            # Two starts from the priors have found nothing, so they may be what is in the way.
            return False
        if settings.advice:
            return settings.advice.reuses(outlook)
        return outlook.similarity >= settings.least_similarity
