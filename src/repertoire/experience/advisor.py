"""Learning from earlier runs when a task should reuse its priors."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

from repertoire.core.errors import InputError
from repertoire.core.store import checksum
from repertoire.experience.engine import ExperienceEngine, UpdateResult
from repertoire.experience.learner import ContinualMetaLearner
from repertoire.experience.record import ExperienceRecord
from repertoire.experience.store import ExperienceStore

REUSE, SCRATCH = ACTIONS = "reuse", "scratch"
_TEST_ONE_IN = 5
_VALIDATION_ONE_IN = 4


class Outlook(NamedTuple):
    """What is known of the closest prior at a task's first retrieval."""

    similarity: float
    competence: float

    @property
    def features(self) -> tuple[float, float, float]:
        """A constant, since the policy has no bias, then both measures at a scale of about 1."""
        return 1.0, 5 * (self.similarity - 0.5), self.competence - 1

    @classmethod
    def of(cls, features: Sequence[float]) -> Self:
        return cls(features[1] / 5 + 0.5, features[2] + 1)


DIMENSION = len(Outlook(0, 0).features)


def open_store(path: str | os.PathLike[str]) -> ExperienceStore:
    """A store to read from. A missing one would pass for empty."""
    if not Path(path).is_file():
        raise InputError(f"There is no store at {path}. `experience ingest` writes one.")
    return ExperienceStore(path)


def _place(record: ExperienceRecord) -> str:
    """A shuffled order in which a record keeps about its place as the store grows."""
    return checksum(ascii(record.run_id).encode())


def split_off_test(
    records: Iterable[ExperienceRecord], anchors: Iterable[ExperienceRecord] = ()
) -> tuple[list[ExperienceRecord], list[ExperienceRecord]]:
    """The records to give to `Advisor.train`, and about a fifth to test the result on.

    A record's id alone decides, so a test record stays one however the store grows. An anchor
    helps to choose updates, and so is no test record. Nor is any, if too few would be left.
    """
    records, anchored = list(records), {record.run_id for record in anchors}

    def is_test(record: ExperienceRecord) -> bool:
        return int(_place(record), 16) % _TEST_ONE_IN == 0 and record.run_id not in anchored

    rest = [record for record in records if not is_test(record)]
    if len(rest) < _VALIDATION_ONE_IN:
        return records, []
    return rest, list(filter(is_test, records))


@dataclass(frozen=True)
class Advisor:
    learner: ContinualMetaLearner

    @classmethod
    def untrained(cls) -> Self:
        return cls(ContinualMetaLearner(ACTIONS, DIMENSION))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        if not Path(path).is_file():
            raise InputError(f"There is no advisor at {path}. `experience update` writes one.")
        learner = ContinualMetaLearner.load(path)
        if (tuple(learner.actions), learner.dim) != (ACTIONS, DIMENSION):
            raise InputError(f"{path} is a learner of something other than when to reuse.")
        return cls(learner)

    def train(
        self,
        records: Iterable[ExperienceRecord],
        steps: int,
        anchors: Iterable[ExperienceRecord] = (),
    ) -> list[UpdateResult]:
        """Try `steps` updates. A quarter of the records, chosen by id, validate and never train."""
        usable = sorted(filter(self.learner.fits, records), key=_place)
        held_out = len(usable) // _VALIDATION_ONE_IN
        if not held_out:
            raise InputError(f"{len(usable)} records are too few to hold some out. Ingest more.")
        validation, anchors = usable[:held_out], list(anchors)
        training = ExperienceStore()
        for record in usable[held_out:]:
            training.add(record)
        engine = ExperienceEngine(self.learner, training, require_anchors=False)
        return [engine.update(validation=validation, anchors=anchors) for _ in range(steps)]

    def reuses(self, outlook: Outlook) -> bool:
        return self.learner.act(outlook.features) == REUSE
