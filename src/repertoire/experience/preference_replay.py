"""Copying the most preferred records of one store into an engine."""

from collections.abc import Callable
from dataclasses import dataclass

from repertoire.core.errors import InputError
from repertoire.experience import checks
from repertoire.experience.checks import Features
from repertoire.experience.engine import ExperienceEngine
from repertoire.experience.learner import ContinualMetaLearner
from repertoire.experience.preference import PreferenceModel
from repertoire.experience.record import ExperienceRecord
from repertoire.experience.store import ExperienceStore


@dataclass(frozen=True)
class ReplayResult:
    """Run ids, best first, and the count of records that the model or engine cannot take.

    An id that is selected twice has its better score in `scores`.
    """

    selected: tuple[str, ...]
    ingested: tuple[str, ...]
    scores: dict[str, float]
    skipped: int


class PreferenceReplay:
    """Ranks `source_store` by a fitted `model`, on each record's features or `featurize` of it."""

    def __init__(
        self,
        model: PreferenceModel,
        source_store: ExperienceStore,
        featurize: Callable[[ExperienceRecord], Features] | None = None,
    ) -> None:
        self.model = checks.instance("model", model, PreferenceModel)
        if not model.fitted:
            raise InputError("The preference model is not fitted. Call fit first.")
        self.source_store = checks.instance("source_store", source_store, ExperienceStore)
        self.featurize = None if featurize is None else checks.function("featurize", featurize)

    def replay(self, engine: ExperienceEngine, k: int = 5) -> ReplayResult:
        """Ingest those of the top `k` records whose run id is new to `engine`. No update runs."""
        checks.instance("engine", engine, ExperienceEngine)
        k = checks.whole("k", k, least=1)
        if _same_store(self.source_store, engine.store):
            raise InputError("The source is the engine's own store. Replay from another one.")

        ranked = self._rank(engine.learner)
        selected = ranked[:k]
        known = {record.run_id for record in engine.store}
        ingested = []
        scores: dict[str, float] = {}
        for score, record in selected:
            scores.setdefault(record.run_id, score)
            if record.run_id not in known:
                engine.ingest(record)
                known.add(record.run_id)
                ingested.append(record.run_id)
        return ReplayResult(
            selected=tuple(record.run_id for _, record in selected),
            ingested=tuple(ingested),
            scores=scores,
            skipped=len(self.source_store) - len(ranked),
        )

    def _rank(self, learner: ContinualMetaLearner) -> list[tuple[float, ExperienceRecord]]:
        """The records that fit both `learner` and the model, with their scores, best first."""
        dim = len(self.model.weights)
        scored = []
        for record in filter(learner.fits, self.source_store):
            given = record.features if self.featurize is None else self.featurize(record)
            features = checks.sequence(f"featurize({record.run_id!r})", given, checks.number)
            if len(features) == dim:
                scored.append((self.model.score(features), record))
        return sorted(scored, key=lambda each: (-each[0], each[1].run_id))


def _same_store(one: ExperienceStore, other: ExperienceStore) -> bool:
    if one.path is None or other.path is None:
        return one is other
    if one.path.exists() and other.path.exists():
        return one.path.samefile(other.path)
    return one.path == other.path
