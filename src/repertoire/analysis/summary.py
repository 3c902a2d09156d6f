"""`summary.json`: each metric by seed, its mean and interval, and the paired comparisons."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from repertoire.analysis import metrics
from repertoire.analysis.cautions import cautions
from repertoire.analysis.results import MethodRuns, Results, Run
from repertoire.analysis.statistics import bootstrap_interval, compare

FORMAT = 1

Summary = dict[str, Any]
BySeed = Mapping[str, float | None]

COMPARED = (
    "auc",
    "fwt",
    "fgt",
    "final",
    "early_auc",
    "steps_to_first_reward",
    "steps_to_first_positive_evaluation",
)


class _Measures(NamedTuple):
    """One finished run's values, NaN where undefined. The names are the summary's keys."""

    auc: float
    fwt: float
    fgt: float
    final: float
    final_return: float
    early_auc: float
    steps_to_first_reward: float
    steps_to_first_positive_evaluation: float
    seconds: float
    stored_bytes_per_task: float


def summarise(results: Results, against: str | None = None) -> Summary:
    default = "amsc" if "amsc" in results.methods else next(iter(results.methods))
    against = against or default
    leading = results.methods.get(against, results.methods[default]).record
    methods = {label: _entry(results, method) for label, method in results.methods.items()}
    records = [run.record for run in results.runs.values()]
    summary = {
        "format": FORMAT,
        "curriculum": leading.curriculum,
        "tasks": [task.name for task in leading.protocol.tasks],
        "rescaled": {task: list(bounds) for task, bounds in results.rescaled.items()},
        "methods": methods,
        "against": against,
        "comparisons": {
            label: {
                key: _comparison(methods[label][key], methods[against][key]) for key in COMPARED
            }
            for label, method in results.methods.items()
            if label != against == leading.label and method.record.protocol == leading.protocol
        },
        "unfinished": [
            {"label": run.label, "seed": run.seed}
            | {"status": run.outcome.status, "error": run.outcome.error}
            for run in records
            if run.outcome.status != "finished"
        ],
        "notices": list(dict.fromkeys(text for run in records for text in run.outcome.notices)),
    }
    return summary | {"warnings": list(cautions(results, summary))}


def estimate(per_seed: BySeed) -> dict[str, Any]:
    """The mean and interval over the seeds that have a value."""
    values = [value for value in per_seed.values() if value is not None]
    interval = bootstrap_interval(values)
    return {
        "mean": _defined(metrics.mean(values)),
        "ci95": list(interval) if interval else None,
        "per_seed": dict(per_seed),
    }


def _defined(value: float) -> float | None:
    return None if math.isnan(value) else value


def _entry(results: Results, method: MethodRuns) -> dict[str, Any]:
    runs = {str(run.record.seed): run for run in method.finished}
    transfers = {seed: _transfer(run, results.reference(run)) for seed, run in runs.items()}
    measures = {seed: _measure(run, fwt=transfers[seed][0]) for seed, run in runs.items()}
    per_task: dict[str, Any] = {
        task.name: {"auc": {}, "final": {}, "final_return": {}} for task in method.runs[0].tasks
    }
    for seed, run in runs.items():
        for task in run.tasks:
            per_task[task.name]["auc"][seed] = _defined(metrics.mean(task.curve))
            per_task[task.name]["final"][seed] = _defined(task.final)
            per_task[task.name]["final_return"][seed] = _defined(task.final_return)
    return {
        "seeds": [run.record.seed for run in method.finished],
        "reference": method.record.reference,
        "caveat": method.record.caveat,
        **{
            key: estimate({seed: _defined(values[index]) for seed, values in measures.items()})
            for index, key in enumerate(_Measures._fields)
        },
        "fwt_tasks_left_out": {seed: left_out for seed, (_, left_out) in transfers.items()},
        "per_task": per_task,
    }


def _transfer(run: Run, reference: Run | None) -> tuple[float, int | None]:
    if reference is None or not reference.finished:
        return math.nan, None
    return metrics.forward_transfer(run.curves, reference.curves)


def _measure(run: Run, fwt: float) -> _Measures:
    outcome = run.record.outcome
    finals = [task.final for task in run.tasks]
    budgets = [task.budget for task in run.tasks]
    rewards = [outcome.first_reward.get(task.name) for task in run.tasks]
    positives = [metrics.first_positive(task.steps, task.curve) for task in run.tasks]
    return _Measures(
        auc=metrics.auc(run.curves),
        fwt=fwt,
        fgt=metrics.forgetting(run.curves, finals),
        final=metrics.mean(finals),
        final_return=metrics.mean(task.final_return for task in run.tasks),
        early_auc=metrics.early_auc(run.curves),
        steps_to_first_reward=metrics.mean_wait(rewards, budgets),
        steps_to_first_positive_evaluation=(
            metrics.mean_wait(positives, budgets) if all(run.curves) else math.nan
        ),
        seconds=outcome.seconds,
        stored_bytes_per_task=outcome.stored_bytes / len(run.tasks),
    )


def _comparison(ours: Mapping[str, Any], theirs: Mapping[str, Any]) -> dict[str, Any] | None:
    """Ours minus theirs over the seeds where both are defined; None if there are none."""
    left, right = ours["per_seed"], theirs["per_seed"]
    seeds = [seed for seed in left if left[seed] is not None and right.get(seed) is not None]
    if not seeds:
        return None
    found = compare([left[seed] for seed in seeds], [right[seed] for seed in seeds])
    interval = list(found.ci95) if found.ci95 else None
    return found._asdict() | {"ci95": interval, "seeds": list(map(int, seeds))}
