"""An output folder in memory: its runs, scored, and grouped into those that may be pooled."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from pathlib import Path

from repertoire.analysis import metrics
from repertoire.core.errors import InputError
from repertoire.runs.folder import RunFolder, find_runs
from repertoire.runs.record import RunRecord, TaskRecord
from repertoire.runs.tables import EvaluationRow

ReturnRanges = Mapping[str, tuple[float, float]]

_ALWAYS_AIDED = ("amsc-plus", "scratch-plus")
"""Their runs from before there was a `live.csv` had the aids too."""


@dataclass(frozen=True)
class TaskResult:
    """One task in one run. What was not measured is NaN."""

    name: str
    start: int
    budget: int
    steps: list[int]
    """The evaluations made while it trained, in steps from its own start."""
    curve: list[float]
    returns: list[float]
    final: float
    final_return: float


@dataclass(frozen=True)
class Run:
    folder: RunFolder
    record: RunRecord
    scores: dict[tuple[int, str], float]
    """Every evaluation, by step and task."""
    tasks: list[TaskResult]
    live_scores: dict[tuple[int, str], float] | None
    """Those of the policy in training; None in a run without aids, which scores no other."""

    @property
    def finished(self) -> bool:
        return self.record.outcome.status == "finished"

    @property
    def curves(self) -> list[list[float]]:
        return [task.curve for task in self.tasks]

    @property
    def aided(self) -> bool:
        return self.live_scores is not None

    @property
    def live_curves(self) -> list[list[float]]:
        """As `curves`, for the policy in training. What was not recorded is NaN."""
        scores = self.scores if self.live_scores is None else self.live_scores
        return [
            [scores.get((task.start + step, task.name), math.nan) for step in task.steps]
            for task in self.tasks
        ]


@dataclass(frozen=True)
class MethodRuns:
    """The runs of one label that agree on every setting, by ascending seed."""

    runs: list[Run]
    excluded: list[Run]
    """The label's runs that differ from its lowest seed."""

    @property
    def record(self) -> RunRecord:
        return self.runs[0].record

    @property
    def standard(self) -> RunRecord:
        """The record that the excluded runs differ from."""
        return _standard(self.runs)

    @cached_property
    def finished(self) -> list[Run]:
        return [run for run in self.runs if run.finished]


@dataclass(frozen=True)
class Results:
    methods: dict[str, MethodRuns]
    """In alphabetical order, with the from-scratch references last."""
    rescaled: ReturnRanges
    """The returns that count as 0 and 1, for the tasks with no score range."""

    @cached_property
    def runs(self) -> dict[tuple[str, int], Run]:
        """Every run, pooled or not, by label and seed."""
        return {
            (label, run.record.seed): run
            for label, method in self.methods.items()
            for run in (*method.runs, *method.excluded)
        }

    def reference(self, run: Run) -> Run | None:
        """The from-scratch run of the same seed, if it was trained under the same settings."""
        found = self.runs.get((run.record.reference or "", run.record.seed))
        return (
            None if found is None or run.record.differences(found.record, method=False) else found
        )


def load(out: Path) -> Results:
    folders = find_runs(out)
    if not folders:
        raise InputError(f"{out} holds no runs. Name the folder that `repertoire run` wrote to.")
    # Records come first: a run that says it has finished has written all its rows.
    records = [folder.record() for folder in folders]
    tables = [list(filter(_is_finite, folder.evaluations())) for folder in folders]
    rescaled = _return_ranges(row for table in tables for row in table)

    by_label: dict[str, dict[int, Run]] = defaultdict(dict)
    for folder, record, table in zip(folders, records, tables, strict=True):
        if twin := by_label[record.label].get(record.seed):
            raise InputError(
                f"{twin.folder.path} and {folder.path} both hold seed {record.seed} of "
                f"{record.label}. Move one out of {out}."
            )
        by_label[record.label][record.seed] = _run(folder, record, table, rescaled)
    references = {record.reference for record in records}
    labels = sorted(by_label, key=lambda label: (label in references, label))
    return Results({label: _pool(by_label[label]) for label in labels}, rescaled)


def _is_finite(row: EvaluationRow) -> bool:
    return math.isfinite(row.mean_return) and math.isfinite(row.score or 0)


def _return_ranges(rows: Iterable[EvaluationRow]) -> ReturnRanges:
    returns = defaultdict(list)
    for row in rows:
        if row.score is None:
            returns[row.task].append(row.mean_return)
    return {task: metrics.return_range(seen) for task, seen in returns.items()}


def _run(
    folder: RunFolder, record: RunRecord, rows: Sequence[EvaluationRow], rescaled: ReturnRanges
) -> Run:
    scores, returns = {}, {(row.step, row.task): row.mean_return for row in rows}
    trained = defaultdict(list)
    for step, training_task, task, score, mean_return in rows:
        scores[step, task] = (
            metrics.rescale(mean_return, *rescaled[task]) if score is None else score
        )
        if task == training_task:
            trained[task].append(step)
    end = max((row.step for row in rows), default=0)
    final_returns = {row.task: row.mean_return for row in rows if row.step == end}

    def result(task: TaskRecord, start: int) -> TaskResult:
        steps = sorted(trained[task.name])
        return TaskResult(
            name=task.name,
            start=start,
            budget=task.steps,
            steps=[step - start for step in steps],
            curve=[scores[step, task.name] for step in steps],
            returns=[returns[step, task.name] for step in steps],
            final=scores.get((end, task.name), math.nan),
            final_return=final_returns.get(task.name, math.nan),
        )

    starts = accumulate((task.steps for task in record.protocol.tasks), initial=0)
    tasks = list(map(result, record.protocol.tasks, starts))
    return Run(folder, record, scores, tasks, _live_scores(folder, record, rescaled))


def _live_scores(
    folder: RunFolder, record: RunRecord, rescaled: ReturnRanges
) -> dict[tuple[int, str], float] | None:
    if record.protocol.boundaries == "hidden":
        return None
    if not (record.method.aids or record.method.name in _ALWAYS_AIDED or folder.has_live_table):
        return None
    scores = {}
    for row in filter(_is_finite, folder.live_evaluations()):
        if row.score is not None:
            scores[row.step, row.task] = row.score
        elif row.task in rescaled:
            # The range is that of the other evaluations, so these may fall outside it.
            score = metrics.rescale(row.mean_return, *rescaled[row.task])
            scores[row.step, row.task] = min(max(score, 0.0), 1.0)
    return scores


def _standard(pooled: Sequence[Run]) -> RunRecord:
    return next((run.record for run in pooled if run.record.former), pooled[0].record)


def _pool(by_seed: Mapping[int, Run]) -> MethodRuns:
    first, *others = (by_seed[seed] for seed in sorted(by_seed))
    pooled, excluded = [first], list[Run]()
    for run in others:
        # Two runs may both match the first release's weaker fingerprints, and not each other's.
        (excluded if _standard(pooled).differences(run.record) else pooled).append(run)
    return MethodRuns(pooled, excluded)
