"""Turning a trace's Shapley credits into a record of experience."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from repertoire.core.errors import InputError, unknown
from repertoire.experience import checks
from repertoire.experience.checks import Features
from repertoire.experience.engine import ExperienceEngine
from repertoire.experience.record import ExperienceRecord
from repertoire.experience.shapley import ReplayLab, StepCredit, Trace, TraceStep


class CreditedRecord(NamedTuple):
    """The record ingested, and the credits of all steps, dropped ones included."""

    record: ExperienceRecord
    credits: tuple[StepCredit, ...]


class CounterfactualExperience:
    """Rewards each action with the credit of the steps that `action_of` maps to it.

    Steps whose credit is below `min_credit` are dropped. Negative credits otherwise stay.
    """

    def __init__(
        self,
        lab: ReplayLab,
        engine: ExperienceEngine,
        action_of: Callable[[TraceStep], str],
        min_credit: float | None = None,
        require_positive_gain: bool = False,
    ) -> None:
        self.lab = checks.instance("lab", lab, ReplayLab)
        self.engine = checks.instance("engine", engine, ExperienceEngine)
        self.action_of = checks.function("action_of", action_of)
        self.min_credit = None if min_credit is None else checks.number("min_credit", min_credit)
        self.require_positive_gain = checks.instance(
            "require_positive_gain", require_positive_gain, bool
        )

    def ingest(self, trace: Trace, features: Features) -> CreditedRecord:
        """Credit `trace` and ingest one record under its id. No update runs."""
        if not checks.instance("trace", trace, Trace).steps:
            raise InputError(f"Trace {trace.trace_id!r} has no steps.")
        row = checks.vector("features", features, self.engine.learner.dim)
        attribution = self.lab.attribute(trace)
        if self.require_positive_gain and attribution.gain <= 0:
            raise InputError(
                f"Trace {trace.trace_id!r} has gain {attribution.gain:g}, "
                "and a positive gain is required."
            )
        rewards = self._rewards(attribution.credits)
        if not rewards:
            raise InputError(
                f"No step of trace {trace.trace_id!r} reaches min_credit {self.min_credit}."
            )
        metadata = {
            "method": attribution.method,
            "empty_score": attribution.empty_score,
            "full_score": attribution.full_score,
            "orderings": attribution.orderings,
            "gain": attribution.gain,
        }
        record = ExperienceRecord(trace.trace_id, row, rewards, metadata=metadata)
        self.engine.ingest(record)
        return CreditedRecord(record, attribution.credits)

    def _rewards(self, credits: Iterable[StepCredit]) -> dict[str, float]:
        rewards: dict[str, float] = {}
        for each in credits:
            if self.min_credit is not None and each.credit < self.min_credit:
                continue
            name = f"The action of step {each.step.step_id!r}"
            action = checks.text(name, self.action_of(each.step))
            if action not in self.engine.learner.actions:
                raise unknown("action", action, self.engine.learner.actions)
            rewards[action] = rewards.get(action, 0.0) + each.credit
        return rewards
