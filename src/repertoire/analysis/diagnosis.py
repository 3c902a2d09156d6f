"""Plain sentences for the ways in which learning is seen to fail, each with what to try."""

import math
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from repertoire.analysis.cautions import listed
from repertoire.analysis.results import Results, Run, TaskResult
from repertoire.runs.record import TaskRecord
from repertoire.runs.tables import number

_LAST_SHARE = 0.2
"""This last share of a task's training stands for how it ended."""
_GREEDY_GAP, _FALL, _RISE = 0.3, 0.4, 0.15
"""Differences of score that are worth a word."""
_SOLVED = 0.9
_FEWEST_EPISODES = 5

_ADVICE = {
    "no reward": (
        "no reward was ever found in {}: every training episode had the same return. Try more "
        "steps, `method.aids=true`, an easier task before it, or a `teacher`."
    ),
    "greedy": (
        "training episodes score in {}, but evaluation does not. The policy relies on its own "
        "noise. Try more steps or, with discrete actions, `sample_actions=true`."
    ),
    "fell": (
        "the stored policy is far below the best one seen in {}. Try `until`, or the aids "
        "(`method.aids=true`), which keep the best validated policy. If it has them already, try "
        "more `method.validation_episodes`."
    ),
    "rising": (
        "the score was still rising at the end of {}. Try a larger `steps_per_task`, or "
        "`learn --more`."
    ),
}


def diagnose(results: Results) -> Iterator[str]:
    for label, method in results.methods.items():
        found: dict[str, dict[str, None]] = defaultdict(dict)
        for run in method.finished:
            returns = _training_returns(run)
            for task, planned in zip(run.tasks, run.record.protocol.tasks, strict=True):
                if task.curve and (problem := _problem(run, task, planned, returns[task.name])):
                    seed = f" (seed {run.record.seed})" * (len(method.finished) > 1)
                    found[problem][f"{task.name}{seed}"] = None
        for problem, tasks in found.items():
            yield f"With {label}, {_ADVICE[problem].format(listed(list(tasks)))}"


def _training_returns(run: Run) -> dict[str, list[float]]:
    returns = defaultdict(list)
    for row in run.folder.training():
        if math.isfinite(value := number(row.get("return"))):
            returns[row["task"]].append(value)
    return returns


def _problem(run: Run, task: TaskResult, planned: TaskRecord, trained: list[float]) -> str | None:
    curve, last = np.array(task.curve), task.curve[-1]
    # Returns then say little about the score.
    by_success = planned.definition.get("score") == "success"
    if len(trained) >= _FEWEST_EPISODES:
        is_flat = np.ptp(trained) == 0 and task.name not in run.record.outcome.first_reward
        if is_flat and curve.max() <= 0:
            return "no reward"
        lately = np.mean(trained[-math.ceil(_LAST_SHARE * len(trained)) :])
        gap = (lately - task.returns[-1]) / _width(planned, [*trained, *task.returns])
        if gap > _GREEDY_GAP and curve[-2:].max() < _GREEDY_GAP and not by_success:
            return "greedy"
    # A score stops at 1, but a return can fall a long way above that.
    fall = (max(task.returns) - task.returns[-1]) / _width(planned, [0, *task.returns])
    if by_success:
        fall = curve.max() - last
    if last < _SOLVED and fall > _FALL:
        return "fell"
    if len(curve) < 5:
        return None
    is_solved = last >= _SOLVED and "score" in planned.definition
    has_risen = curve[-2:].mean() - curve[-4:-2].mean() > _RISE and last >= curve.max()
    return "rising" if has_risen and not is_solved else None


def _width(planned: TaskRecord, seen: list[float]) -> float:
    """The range of the task's returns: its `score` line's if it has one, and else that `seen`."""
    score = planned.definition.get("score")
    return float(np.ptp(score if isinstance(score, list) else seen)) or 1.0
