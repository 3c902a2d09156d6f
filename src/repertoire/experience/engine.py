"""A store and a learner together, with a guard against forgetting."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace

from repertoire.core.errors import InputError
from repertoire.experience import checks
from repertoire.experience.checks import Features
from repertoire.experience.learner import ContinualMetaLearner
from repertoire.experience.record import ExperienceRecord
from repertoire.experience.store import ExperienceStore, Hit
from repertoire.experience.trail import TrailEntry


@dataclass(frozen=True)
class UpdateResult(TrailEntry):
    """An update and its anchor scores. After a rollback, `anchor_after` is the candidate's."""

    anchor_before: float | None
    anchor_after: float | None
    rolled_back: bool


class ExperienceEngine:
    """Feeds a store to a learner, and undoes updates that hurt on anchor records.

    Construction fills the learner's buffer from the store. `skipped` counts the stored records
    that do not fit the learner.
    """

    def __init__(
        self,
        learner: ContinualMetaLearner,
        store: ExperienceStore,
        require_anchors: bool = True,
        anchor_tolerance: float = 0.0,
    ) -> None:
        self.learner = checks.instance("learner", learner, ContinualMetaLearner)
        self.store = checks.instance("store", store, ExperienceStore)
        self.require_anchors = checks.instance("require_anchors", require_anchors, bool)
        self.anchor_tolerance = checks.number("anchor_tolerance", anchor_tolerance, least=0)
        self.skipped = 0
        for record in store:
            if learner.fits(record):
                learner.observe(record)
            else:
                self.skipped += 1

    def ingest(self, record: ExperienceRecord) -> None:
        """Store and observe `record`. One that does not fit the learner is refused unwritten."""
        self.learner.check(record)
        self.store.add(record)
        self.learner.observe(record)

    def recall(self, features: Features, k: int = 5) -> list[Hit]:
        return self.store.recall(features, k)

    def act(self, features: Features, epsilon: float = 0.0) -> str:
        return self.learner.act(features, epsilon)

    def update(
        self,
        *,
        validation: Iterable[ExperienceRecord],
        anchors: Iterable[ExperienceRecord] = (),
        batch_size: int = 16,
    ) -> UpdateResult:
        """Take one step, and roll it back if the anchors' score falls beyond the tolerance."""
        anchors = checks.instances("anchors", anchors, ExperienceRecord)
        if not anchors:
            if self.require_anchors:
                raise InputError("anchors is empty. Give some, or set require_anchors=False.")
            return _result(self.learner.step(validation, batch_size), None, None)

        before = self.learner.score(anchors)
        entry = self.learner.step(validation, batch_size)
        try:
            after = self.learner.score(anchors)
        except InputError:
            # The candidate overflows on the anchors, and must not stay in force unchecked.
            self.learner.rollback()
            raise
        if after >= before - self.anchor_tolerance:
            return _result(entry, before, after)

        self.learner.rollback()
        reason = (
            f"anchor score fell from {before:g} to {after:g}, "
            f"beyond the tolerance of {self.anchor_tolerance:g}"
        )
        undone = _result(self.learner.trail[-1], before, after)
        return replace(undone, rolled_back=True, reason=reason)


def _result(entry: TrailEntry, before: float | None, after: float | None) -> UpdateResult:
    return UpdateResult(
        **asdict(entry), anchor_before=before, anchor_after=after, rolled_back=False
    )
