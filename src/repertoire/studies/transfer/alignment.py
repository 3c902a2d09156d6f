"""How well similarity and retrieval agree with measured transfer (Nath et al. 2026, H.3)."""

import itertools
from collections.abc import Iterable, Mapping, Sequence, Set

import numpy as np

from repertoire.analysis.statistics import mean_or_none
from repertoire.runs.tables import RetrievalRow
from repertoire.studies.transfer.schema import Agreement, Correlation, Matrix, RetrievalQuality


def correlation(similarity: Matrix, transfer: Matrix) -> Correlation:
    from scipy import stats

    pairs = [(x, transfer[t][s]) for t, row in similarity.items() for s, x in row.items()]
    if len(pairs) < 3 or np.ptp(pairs, axis=0).min() < 1e-9:
        return {"pairs": len(pairs), "pearson": None, "spearman": None}
    xs, ys = np.transpose(pairs)
    pearson, spearman = np.corrcoef(xs, ys)[0, 1], stats.spearmanr(xs, ys).statistic
    return {"pairs": len(pairs), "pearson": float(pearson), "spearman": float(spearman)}


def agreement(support: Set[str], transfer: Mapping[str, float]) -> Agreement:
    """Of one retrieval. Recall is the share of all positive transfer that it found."""
    gains = {source: max(value, 0) for source, value in transfer.items()}
    total = sum(gains.values())
    return {
        "precision": float(np.mean([transfer[source] > 0 for source in support])),
        "recall": sum(gains[source] for source in support) / total if total else None,
        "best_included": float(max(transfer[s] for s in support) == max(transfer.values())),
    }


def jaccard(first: Set[str], second: Set[str]) -> float:
    return len(first & second) / len(first | second)


def retrieval_quality(runs: Sequence[Sequence[RetrievalRow]], transfer: Matrix) -> RetrievalQuality:
    """Means over seeds and over the tasks that had at least two sources to choose from."""
    histories = [
        (task, _supports(rows))
        for run in runs
        for task, rows in itertools.groupby(run, lambda row: row.task)
        if len(transfer[task]) > 1
    ]
    steps = (pair for _, supports in histories for pair in itertools.pairwise(supports))
    ends = ((supports[0], supports[-1]) for _, supports in histories)
    return {
        "first": _mean([agreement(supports[0], transfer[task]) for task, supports in histories]),
        "last": _mean([agreement(supports[-1], transfer[task]) for task, supports in histories]),
        "stability": {
            "consecutive": mean_or_none(itertools.starmap(jaccard, steps)),
            "first_to_last": mean_or_none(itertools.starmap(jaccard, ends)),
        },
    }


def _supports(rows: Iterable[RetrievalRow]) -> list[set[str]]:
    """The sources that each of a task's retrievals chose."""
    retrievals = itertools.groupby(rows, lambda row: row.step)
    return [{row.source for row in retrieval if row.weight > 0} for _, retrieval in retrievals]


def _mean(found: Sequence[Agreement]) -> Agreement:
    return {
        "precision": mean_or_none(each["precision"] for each in found),
        "recall": mean_or_none(each["recall"] for each in found),
        "best_included": mean_or_none(each["best_included"] for each in found),
    }
