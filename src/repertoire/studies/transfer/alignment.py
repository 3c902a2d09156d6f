"""How well similarity and retrieval agree with measured transfer (Nath et al. 2026, H.3)."""

import itertools
from collections.abc import Mapping, Sequence, Set
from typing import Any

import numpy as np

from repertoire.analysis.statistics import mean_or_none
from repertoire.runs.tables import RetrievalRow

Matrix = Mapping[str, Mapping[str, float]]
"""By target, then source."""


def correlation(similarity: Matrix, transfer: Matrix) -> dict[str, Any]:
    from scipy import stats

    pairs = [(x, transfer[t][s]) for t, row in similarity.items() for s, x in row.items()]
    if len(pairs) < 3 or np.ptp(pairs, axis=0).min() < 1e-9:
        return {"pairs": len(pairs), "pearson": None, "spearman": None}
    xs, ys = np.transpose(pairs)
    pearson, spearman = np.corrcoef(xs, ys)[0, 1], stats.spearmanr(xs, ys).statistic
    return {"pairs": len(pairs), "pearson": float(pearson), "spearman": float(spearman)}


def agreement(support: Set[str], transfer: Mapping[str, float]) -> dict[str, float | None]:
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


def retrieval_quality(runs: Sequence[Sequence[RetrievalRow]], transfer: Matrix) -> dict[str, Any]:
    """Means over seeds and over the tasks that had at least two sources to choose from."""
    histories = [
        (
            task,
            [
                {r.source for r in event if r.weight > 0}
                for _, event in itertools.groupby(rows, lambda r: r.step)
            ],
        )
        for run in runs
        for task, rows in itertools.groupby(run, lambda row: row.task)
        if len(transfer[task]) > 1
    ]
    quality: dict[str, Any] = {}
    for when, index in (("first", 0), ("last", -1)):
        found = [agreement(supports[index], transfer[task]) for task, supports in histories]
        keys = "precision", "recall", "best_included"
        quality[when] = {key: mean_or_none(each[key] for each in found) for key in keys}
    steps = (pair for _, supports in histories for pair in itertools.pairwise(supports))
    quality["stability"] = {
        "consecutive": mean_or_none(itertools.starmap(jaccard, steps)),
        "first_to_last": mean_or_none(jaccard(s[0], s[-1]) for _, s in histories),
    }
    return quality
