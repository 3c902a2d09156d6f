"""What the meta-learner records about its updates."""

from dataclasses import dataclass

from repertoire.experience import checks


@dataclass(frozen=True)
class TrailEntry:
    """One update: the version it left, and the old and the candidate's scores on validation."""

    version: int
    accepted: bool
    before: float
    after: float
    drift: float
    reason: str

    def __post_init__(self) -> None:
        checks.whole("version", self.version, least=1)
        checks.instance("accepted", self.accepted, bool)
        checks.number("before", self.before)
        checks.number("after", self.after)
        checks.number("drift", self.drift, least=0)
        checks.text("reason", self.reason)


@dataclass(frozen=True)
class LearnerReport:
    """The learner's totals. An update that was rolled back counts as rejected."""

    version: int
    buffer_size: int
    updates: int
    accepted: int
    rejected: int
