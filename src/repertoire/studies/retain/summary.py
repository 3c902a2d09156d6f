"""`retain.json`: whether retention pays, from the runs that `repertoire retain` made."""

import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from repertoire.analysis import metrics
from repertoire.analysis.results import Results, Run
from repertoire.analysis.summary import estimate
from repertoire.runs.folder import RunFolder
from repertoire.studies.retain import ordering, retention
from repertoire.studies.retain.retention import Balance
from repertoire.studies.retain.schema import AgentEntry, Duration, Errors, Pairs

FORMAT = 1


def errors_of(run: Run) -> Errors:
    return [[1 - score for score in curve] for curve in run.curves]


def mean_errors(results: Results, label: str, seeds: Sequence[int]) -> Errors:
    by_seed = (errors_of(results.runs[label, seed]) for seed in seeds)
    return [np.mean(curves, axis=0).tolist() for curves in zip(*by_seed, strict=True)]


def score_of(results: Results, task: str, score: float | None, mean_return: float) -> float:
    """A score from another folder's run, rescaled as `results` are if the task has no range."""
    if score is not None:
        return score
    return float(np.clip(metrics.rescale(mean_return, *results.rescaled[task]), 0, 1))


def at_duration(results: Results, labels: Sequence[str], seeds: Sequence[int]) -> Duration:
    """Every agent at one task duration. The first of `labels` is the independent one."""
    first = results.runs[labels[0], seeds[0]]
    duration = float(np.mean([task.budget for task in first.tasks]))
    alone = mean_errors(results, labels[0], seeds)
    agents: dict[str, AgentEntry] = {}
    for label in labels:
        errors = mean_errors(results, label, seeds)
        agents[label] = {
            "lifelong_error": retention.lifelong_error(errors),
            "transient_error": retention.transient_error(errors, duration),
            "converged": not retention.still_falling(errors),
            "caveat": results.runs[label, seeds[0]].record.caveat,
            "errors": errors,
        }
        if label == labels[0]:
            continue
        balance = Balance.of(alone, errors, duration)
        per_seed = {
            str(seed): Balance.of(
                errors_of(results.runs[labels[0], seed]),
                errors_of(results.runs[label, seed]),
                duration,
            ).efficiency
            for seed in seeds
        }
        critical = balance.critical_duration
        agents[label] |= {
            "transfer_efficiency": estimate(per_seed),
            "per_task": {
                task.name: float(np.mean(theirs) - np.mean(ours))
                for task, theirs, ours in zip(first.tasks, alone, errors, strict=True)
            },
            "gain": balance.gain,
            "instability": balance.instability,
            "critical_duration": critical if math.isfinite(critical) else None,
        }
    updates = duration * _updates_per_step(first.record.learner)
    return {"steps": duration, "updates": updates, "agents": agents}


def _updates_per_step(learner: Mapping[str, Any]) -> float:
    if learner["name"] == "sac":
        return learner["block_updates"] / learner["block_steps"]
    return learner["epochs"] / learner["minibatch"]


def advice(duration: Duration) -> str:
    joint = duration["agents"]["jtl"]
    efficiency, critical = joint["transfer_efficiency"], joint["critical_duration"]
    mean = efficiency["mean"] or 0.0
    low, high = efficiency["ci95"] or (mean, mean)
    if low <= 0 <= high:
        return "These runs show no clear difference between retaining and starting afresh."
    if mean > 0:
        limit = f", until tasks last about {critical:,.0f} steps" if critical else ""
        return f"Retain: it lowers the lifelong error by {mean:.2f}{limit}."
    limit = f", unless tasks last under about {critical:,.0f} steps" if critical else ""
    return f"Start each task afresh: retaining raises the lifelong error by {-mean:.2f}{limit}."


def warnings(durations: Iterable[Duration], seeds: Sequence[int]) -> list[str]:
    found = [
        f"At {duration['steps']:,.0f} steps a task, {label} had not converged, so its floor, the "
        "Instability and the Critical Task Duration are rough."
        for duration in durations
        for label, agent in duration["agents"].items()
        if not agent["converged"]
    ]
    if len(seeds) == 1:
        found.append("One seed gives no interval. Add more with --seeds.")
    return found


def pairwise(
    results: Results, seeds: Sequence[int], pairs: Mapping[tuple[int, int], Path]
) -> Pairs:
    """`pairs` gives the output folder in which two tasks, by number, were trained together."""
    names = [task.name for task in results.runs["itl", seeds[0]].tasks]
    alone = 1 - np.array([retention.floor(c) for c in mean_errors(results, "itl", seeds)])
    gaps = np.zeros((len(names), len(names)))
    for pair, out in pairs.items():
        tables = [RunFolder.of(out, "jtl", seed).evaluations() for seed in seeds]
        for task, partner in (pair, pair[::-1]):
            curves = (
                [
                    score_of(results, row.task, row.score, row.mean_return)
                    for row in table
                    if row.step and row.task == names[task]
                ]
                for table in tables
            )
            gaps[task, partner] = alone[task] - np.mean([retention.floor(c) for c in curves])
    order = ordering.best_order(gaps, alone)
    difference, opposed = ordering.asymmetry(gaps)
    shares = ordering.interference(gaps, alone).tolist()
    return {
        "gaps": gaps.tolist(),
        "interference": [[None if math.isnan(each) else each for each in row] for row in shares],
        "asymmetry": {"mean_difference": difference, "opposite_signs": opposed},
        "order": [names[task] for task in order],
        "predicted_cost": ordering.cost(gaps, order),
        "cost_as_given": ordering.cost(gaps, range(len(names))),
    }
