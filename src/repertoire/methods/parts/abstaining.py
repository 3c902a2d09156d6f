"""A selector that reuses only competent, relevant priors, and otherwise none."""

import dataclasses
import functools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field, computed_field

from repertoire.core.records import Record
from repertoire.core.settings import Number, Settings, Share, Whole
from repertoire.core.store import checksum
from repertoire.experience.advisor import Advisor, Outlook
from repertoire.library.manifest import Entry
from repertoire.methods.parts.base import Part
from repertoire.methods.parts.selection import Candidates, Selector, Situation


class AbstainingSettings(Settings):
    least_competence: Share = 0.5
    """Tasks whose validated score was lower are not offered as priors."""
    abstain: bool = True
    """Learn without priors if none is relevant, or if reuse keeps failing to find the reward."""
    least_similarity: Number = Field(0.5, ge=-1, le=1)
    """No prior is relevant unless the closest is this similar."""
    advisor: Path | None = None
    """A file from `repertoire experience update`, which then judges relevance instead."""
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


@dataclass
class Relevance(Record):
    reuses: bool | None = None
    """Decided at the first retrieval."""
    inner: Any = None
    """The state of the selector that gives the weights."""


def competence(entry: Entry) -> float:
    """A task that was stored without being validated has the benefit of the doubt."""
    recorded = entry.notes.get("competence")
    return 1.0 if recorded is None else recorded


@dataclass(frozen=True)
class Abstaining(Selector):
    """Decides once whether to reuse at all, and leaves the weights to `inner`.

    Competence, settling and giving up on priors rest on what the aids measure. Without the aids it
    goes by similarity alone.
    """

    Settings = AbstainingSettings
    inner: Selector

    def parts(self) -> Sequence[Part]:
        return [self, *self.inner.parts()]

    def new_state(self) -> Relevance:
        return Relevance(inner=self.inner.new_state())

    def offers(self, settings: AbstainingSettings, entry: Entry) -> bool:
        return competence(entry) >= settings.least_competence and self.inner.offers(settings, entry)

    def is_due(self, situation: Situation) -> bool:
        if situation.state.reuses is None:
            # The first blend, and the first after a redraw, do not wait their turn.
            return True
        rewarded = situation.aids.payoff.since if situation.aids else 0
        settled = 0 < situation.settings.settle_after < rewarded
        return not settled and self.inner.is_due(_inner(situation))

    def weights(self, situation: Situation, candidates: Candidates) -> np.ndarray:
        state = situation.state
        if state.reuses is None:
            state.reuses = _worth_reusing(situation, candidates)
            if situation.aids:
                decision = "reusing" if state.reuses else "abstaining"
                situation.aids.guard.note(situation.step, decision)
        return self.inner.weights(_inner(situation), candidates) * state.reuses

    def own_share(self, situation: Situation, candidates: Candidates, support: int) -> float:
        return self.inner.own_share(_inner(situation), candidates, support) if support else 1.0


def _inner(situation: Situation) -> Situation:
    return dataclasses.replace(situation, state=situation.state.inner)


def _worth_reusing(situation: Situation, candidates: Candidates) -> bool:
    settings, closest = situation.settings, int(candidates.similarities.argmax())
    if not settings.abstain:
        return True
    if situation.aids and situation.aids.redraws % 3 == 2:
        # Two starts from the priors have found nothing, so they may be what is in the way.
        return False
    similarity = float(candidates.similarities[closest])
    if settings.advice:
        return settings.advice.reuses(Outlook(similarity, competence(candidates.entries[closest])))
    return similarity >= settings.least_similarity
