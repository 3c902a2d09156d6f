"""What a reader must know before trusting a folder's numbers, in plain sentences."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from repertoire.analysis.results import MethodRuns, Results, Run, TaskResult
from repertoire.analysis.schema import MethodEntry, Summary
from repertoire.analysis.statistics import FEWEST_SIGNIFICANT_PAIRS
from repertoire.runs.tables import has_rows


def cautions(results: Results, summary: Summary) -> Iterator[str]:
    yield from _rescaling(results)
    yield from _unrecorded(results)
    yield from _validated_scores(summary)
    yield from _builds(results)
    for label, method in results.methods.items():
        yield from _runs_left_out(label, method)
        yield from _irregular_curves(label, method)
        yield from _missing_transfer(results, label, summary["methods"][label])
    yield from _comparisons(results, summary)


def listed(items: Sequence[object], most: int = 5) -> str:
    rest = f" and {len(items) - most} more" if len(items) > most else ""
    return ", ".join(map(str, items[:most])) + rest


def _seeds(seeds: Sequence[int]) -> str:
    return f"seed{'s' * (len(seeds) > 1)} {', '.join(map(str, seeds))}"


def _rescaling(results: Results) -> Iterator[str]:
    if results.rescaled:
        yield (
            f"There is no score range for {listed(list(results.rescaled))}, so returns are "
            "rescaled by the best one seen in this folder. Such scores change as runs are added, "
            "and cannot be compared with another folder's. A `score` line fixes a task's range."
        )
    if negative := [task for task, (low, _) in results.rescaled.items() if low < 0]:
        yield f"Returns go below zero on {listed(negative)}, so the worst one seen counts as 0."
    if flat := [task for task, (low, high) in results.rescaled.items() if low == high]:
        yield f"Every evaluation of {listed(flat)} gave the same return, which counts as 0."


def _unrecorded(results: Results) -> Iterator[str]:
    out = next(iter(results.runs.values())).folder.path.parents[1]
    for table in sorted(out.glob("*/seed-*/evaluations.csv")):
        if not table.with_name("run.json").exists() and has_rows(table):
            yield f"{table.parent.relative_to(out)} is left out, because it has no run.json."


def _validated_scores(summary: Summary) -> Iterator[str]:
    aided = {label: entry for label, entry in summary["methods"].items() if entry["aided"]}
    if aided:
        yield (
            f"With the aids ({listed(list(aided))}), the best validated policy is scored, and "
            "without them the live one, which is in training. On a deterministic task, validation "
            "plays the test episode itself. Live AUC scores every method's live policy."
        )
    for label, entry in aided.items():
        live, usual = entry["live_auc"]["per_seed"], entry["auc"]["per_seed"]
        lacking = [int(seed) for seed in live if live[seed] is None and usual[seed] is not None]
        if lacking:
            yield (
                f"{label} has no live AUC for {_seeds(lacking)}: the live policy's score was not "
                "recorded at every evaluation."
            )


def _builds(results: Results) -> Iterator[str]:
    records = [run.record for run in results.runs.values()]
    builds = sorted({build for run in records for build in (*run.earlier_builds, run.build)})
    if len(builds) > 1:
        yield (
            f"These runs were trained by different builds of Repertoire: {listed(builds)}. A "
            "difference between them may come from that."
        )


def _runs_left_out(label: str, method: MethodRuns) -> Iterator[str]:
    for run in method.excluded:
        yield (
            f"Seed {run.record.seed} of {label} is left out, because it differs from seed "
            f"{method.standard.seed} ({listed(method.standard.differences(run.record), 3)})."
        )
    if unfinished := [run.record.seed for run in method.runs if not run.finished]:
        yield f"The means of {label} leave out unfinished {_seeds(unfinished)}."
    for run in method.finished:
        if gaps := [task.name for task in run.tasks if not task.curve or math.isnan(task.final)]:
            yield (
                f"Seed {run.record.seed} of {label} lacks finite evaluations of {listed(gaps)}, "
                "so the metrics that need them are undefined."
            )


def _irregular_curves(label: str, method: MethodRuns) -> Iterator[str]:
    for run in method.finished:
        missing, extra = [], []
        iteration = _iteration_steps(run)
        for task, planned in zip(run.tasks, run.record.protocol.tasks, strict=True):
            due, found = Counter(_due(task, planned.eval_every, iteration)), Counter(task.steps)
            if task.curve:
                missing += [f"{task.name} at step {task.start + step}" for step in due - found]
                extra += [f"{task.name} at step {task.start + step}" for step in found - due]
        for fault, rows in {"lacks a finite": missing, "has an extra": extra}.items():
            if rows:
                yield (
                    f"Seed {run.record.seed} of {label} {fault} evaluation of {listed(rows)}. Its "
                    "AUC, FWT and FGT use the rows that are in evaluations.csv."
                )


def _iteration_steps(run: Run) -> int:
    match run.record.learner:
        case {"iteration_steps": steps}:
            return steps
        case {"environments": environments, "rollout": rollout}:
            return environments * rollout
    return math.gcd(*(step for step, _ in run.scores)) or 1


def _due(task: TaskResult, every: int, iteration: int) -> list[int]:
    """A task is evaluated after each iteration that passes a multiple of `every`, and last."""
    multiples = range(0, task.budget, max(every, iteration))[1:]
    return sorted({*(math.ceil(step / iteration) * iteration for step in multiples), task.budget})


def _missing_transfer(results: Results, label: str, entry: MethodEntry) -> Iterator[str]:
    seeds_by_reason = defaultdict(list)
    for run in results.methods[label].finished:
        if run.record.reference and entry["fwt"]["per_seed"][str(run.record.seed)] is None:
            seeds_by_reason[_why_no_transfer(results, run)].append(run.record.seed)
    for reason, seeds in seeds_by_reason.items():
        yield f"{label} has no FWT for {_seeds(seeds)}: {reason}."


def _why_no_transfer(results: Results, run: Run) -> str:
    name = run.record.reference or ""
    reference = results.runs.get((name, run.record.seed))
    if reference is None or not reference.finished:
        return f"this folder has no finished {name} run of the same seed"
    if differences := run.record.differences(reference.record, method=False):
        return f"{name} was trained with other settings ({listed(differences, 3)})"
    return f"every task has fewer than two evaluations or is solved from the start by {name}"


def _comparisons(results: Results, summary: Summary) -> Iterator[str]:
    against = summary["against"]
    if against not in results.methods:
        yield f"This folder has no {against} run, so it has no paired tests."
        return
    baseline = results.methods[against]
    too_few = []
    for label, method in results.methods.items():
        if not method.record.same_protocol(baseline.record):
            differences = baseline.record.differences(method.record, method=False)
            yield (
                f"{label} is not compared with {against}, because their protocols differ "
                f"({listed(differences, 3)})."
            )
        elif label != against and method.finished and baseline.finished:
            # A live score that was not recorded has its own warning.
            tests = [t for key, t in summary["comparisons"][label].items() if key != "live_auc"]
            pairs = min((len(test["seeds"]) for test in tests if test), default=0)
            if pairs < FEWEST_SIGNIFICANT_PAIRS:
                too_few.append(f"{label} has {pairs}")
    if too_few:
        yield (
            f"There are too few seeds to reach significance: p < 0.05 needs at least "
            f"{FEWEST_SIGNIFICANT_PAIRS} seeds paired with {against}, and {listed(too_few)}."
        )
