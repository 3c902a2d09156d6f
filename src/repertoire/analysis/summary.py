"""`summary.json`: each metric by seed, its mean and interval, and the paired comparisons."""

import math
from collections.abc import Mapping

from repertoire.analysis import metrics
from repertoire.analysis.cautions import cautions
from repertoire.analysis.diagnosis import diagnose
from repertoire.analysis.results import MethodRuns, Results, Run, TaskResult
from repertoire.analysis.schema import (
    Comparisons,
    Estimate,
    MethodEntry,
    Metric,
    PairedTest,
    Summary,
    TaskEntry,
    UnfinishedRun,
)
from repertoire.analysis.segments import detection
from repertoire.analysis.statistics import bootstrap_interval, compare

FORMAT = 1

COMPARED: tuple[Metric, ...] = (
    "auc",
    "live_auc",
    "fwt",
    "fgt",
    "final",
    "early_auc",
    "steps_to_first_reward",
    "steps_to_first_positive_evaluation",
    "steps_to_reference",
)


def summarise(results: Results, against: str | None = None) -> Summary:
    default = "amsc" if "amsc" in results.methods else next(iter(results.methods))
    against = against or default
    leading = results.methods.get(against, results.methods[default]).record
    methods = {label: _entry(results, method) for label, method in results.methods.items()}
    records = [run.record for run in results.runs.values()]
    summary = Summary(
        format=FORMAT,
        curriculum=leading.curriculum,
        tasks=[task.name for task in leading.protocol.tasks],
        rescaled={task: list(bounds) for task, bounds in results.rescaled.items()},
        methods=methods,
        against=against,
        comparisons=_comparisons(results, methods, against),
        unfinished=[
            UnfinishedRun(
                label=run.label, seed=run.seed, status=run.outcome.status, error=run.outcome.error
            )
            for run in records
            if run.outcome.status != "finished"
        ],
        notices=list(dict.fromkeys(text for run in records for text in run.outcome.notices)),
        warnings=[],
        advice=list(diagnose(results)),
    )
    summary["warnings"] = list(cautions(results, summary))
    return summary


def estimate(per_seed: Mapping[str, float | None]) -> Estimate:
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


def _entry(results: Results, method: MethodRuns) -> MethodEntry:
    runs = {str(run.record.seed): run for run in method.finished}
    transfers = {seed: _transfer(run, results.reference(run)) for seed, run in runs.items()}
    measures = {
        seed: _measure(run, results.reference(run), transfers[seed][0])
        for seed, run in runs.items()
    }
    per_task = {
        task.name: TaskEntry(auc={}, final={}, final_return={}) for task in method.runs[0].tasks
    }
    for seed, run in runs.items():
        for task in run.tasks:
            per_task[task.name]["auc"][seed] = _defined(metrics.mean(task.curve))
            per_task[task.name]["final"][seed] = _defined(task.final)
            per_task[task.name]["final_return"][seed] = _defined(task.final_return)
            _add_details(per_task[task.name], seed, run, task, results)

    def over_seeds(metric: Metric) -> Estimate:
        return estimate({seed: _defined(values[metric]) for seed, values in measures.items()})

    entry = MethodEntry(
        seeds=[run.record.seed for run in method.finished],
        reference=method.record.reference,
        caveat=method.record.caveat,
        aided=any(run.aided for run in method.runs),
        auc=over_seeds("auc"),
        live_auc=over_seeds("live_auc"),
        fwt=over_seeds("fwt"),
        fgt=over_seeds("fgt"),
        final=over_seeds("final"),
        final_return=over_seeds("final_return"),
        early_auc=over_seeds("early_auc"),
        steps_to_first_reward=over_seeds("steps_to_first_reward"),
        steps_to_first_positive_evaluation=over_seeds("steps_to_first_positive_evaluation"),
        steps_to_reference=over_seeds("steps_to_reference"),
        seconds=over_seeds("seconds"),
        stored_bytes_per_task=over_seeds("stored_bytes_per_task"),
        fwt_tasks_left_out={seed: left_out for seed, (_, left_out) in transfers.items()},
        per_task=per_task,
    )
    if method.record.protocol.boundaries == "hidden":
        entry["detection"] = {
            seed: detection(run.record.protocol.tasks, run.record.outcome.segments)
            for seed, run in runs.items()
        }
    return entry


def _transfer(run: Run, reference: Run | None) -> tuple[float, int | None]:
    if reference is None or not reference.finished:
        return math.nan, None
    return metrics.forward_transfer(run.curves, reference.curves)


def _add_details(entry: TaskEntry, seed: str, run: Run, task: TaskResult, results: Results) -> None:
    """What only some runs have."""
    outcome = run.record.outcome
    if run.record.protocol.until:
        entry.setdefault("steps", {})[seed] = outcome.task_steps.get(task.name, task.budget)
        entry.setdefault("seconds", {})[seed] = outcome.task_seconds.get(task.name)
    if outcome.best_prior:
        score, bounds = outcome.best_prior_score.get(task.name), results.rescaled.get(task.name)
        if bounds and task.name in outcome.best_prior:
            score = metrics.rescale(outcome.best_prior[task.name], *bounds)
        entry.setdefault("best_prior", {})[seed] = score


def _steps_to_reference(run: Run, reference: Run | None) -> float:
    if reference is None or not reference.finished or not all(reference.curves):
        return math.nan
    waits = [
        metrics.first_reaching(task.steps, task.curve, theirs[-1])
        for task, theirs in zip(run.tasks, reference.curves, strict=True)
    ]
    return metrics.mean_wait(waits, [task.budget for task in run.tasks])


def _measure(run: Run, reference: Run | None, fwt: float) -> dict[Metric, float]:
    """One finished run's values, NaN where undefined."""
    outcome = run.record.outcome
    finals = [task.final for task in run.tasks]
    budgets = [task.budget for task in run.tasks]
    rewards = [outcome.first_reward.get(task.name) for task in run.tasks]
    positives = [metrics.first_positive(task.steps, task.curve) for task in run.tasks]
    return {
        "auc": metrics.auc(run.curves),
        "live_auc": metrics.auc(run.live_curves),
        "fwt": fwt,
        "fgt": metrics.forgetting(run.curves, finals),
        "final": metrics.mean(finals),
        "final_return": metrics.mean(task.final_return for task in run.tasks),
        "early_auc": metrics.early_auc(run.curves),
        "steps_to_first_reward": metrics.mean_wait(rewards, budgets),
        "steps_to_first_positive_evaluation": (
            metrics.mean_wait(positives, budgets) if all(run.curves) else math.nan
        ),
        "steps_to_reference": _steps_to_reference(run, reference),
        "seconds": outcome.seconds,
        "stored_bytes_per_task": outcome.stored_bytes / len(run.tasks),
    }


def _comparisons(results: Results, entries: Mapping[str, MethodEntry], against: str) -> Comparisons:
    """Of every other method that has the protocol of `against`."""
    if against not in results.methods:
        return {}
    standard, theirs = results.methods[against].record, entries[against]
    return {
        label: {metric: _paired_test(ours[metric], theirs[metric]) for metric in COMPARED}
        for label, ours in entries.items()
        if label != against and results.methods[label].record.same_protocol(standard)
    }


def _paired_test(ours: Estimate, theirs: Estimate) -> PairedTest | None:
    """Ours minus theirs over the seeds where both are defined; None if there are none."""
    left, right = _known(ours), _known(theirs)
    seeds = [seed for seed in left if seed in right]
    if not seeds:
        return None
    found = compare([left[seed] for seed in seeds], [right[seed] for seed in seeds])
    return PairedTest(
        difference=found.difference,
        ci95=list(found.ci95) if found.ci95 else None,
        p=found.p,
        exact=found.exact,
        seeds=list(map(int, seeds)),
    )


def _known(values: Estimate) -> dict[str, float]:
    return {seed: value for seed, value in values["per_seed"].items() if value is not None}
