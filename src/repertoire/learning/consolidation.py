"""Letting tasks share a stored policy wherever it does as well as their own."""

import contextlib
import dataclasses
import os
from pathlib import Path
from typing import NamedTuple

import numpy as np

from repertoire.core.errors import InputError
from repertoire.core.seeds import stream, training_seed
from repertoire.evaluation.trials import (
    LibrarySource,
    check_episodes,
    open_library,
    own_tasks,
    run_trial,
)
from repertoire.library.library import Library
from repertoire.recognition.forecast import FORECAST
from repertoire.tasks.curriculum_file import CurriculumSource
from repertoire.tasks.episodes import Arena, Episodes, Scoring
from repertoire.tasks.task import Task

_SCREENING_EPISODES = 2
_SCREENING_LOSS = 0.5
"""A policy that loses more than this on the first few episodes plays no others."""
_ABOUT_THE_TASK = FORECAST, "dynamics"
"""These extras stay with a task whichever policy it has."""


class Consolidated(NamedTuple):
    library: Library
    policies: dict[str, str]
    """For each task, the task whose policy it now has."""


def consolidate(
    library: LibrarySource,
    out: str | os.PathLike[str],
    *,
    tolerance: float = 0.02,
    episodes: int = 20,
    on: CurriculumSource | None = None,
) -> Consolidated:
    """Write a copy of a library with few policies, in which every task's name still works.

    Args:
        library: It is left as it is.
        out: A new folder.
        tolerance: The score that a task may lose or, if it has none, that share of its return.
        episodes: In each comparison. They are not those of evaluation.
        on: Supplies, by name, any environments that the library cannot build itself.
    """
    opened = open_library(library)
    check_episodes(episodes)
    if not 0 <= tolerance <= 1:
        raise InputError(f"The tolerance must be from 0 to 1, not {tolerance}.")
    opened.check_room_for_copy(Path(out))
    tasks, serves = own_tasks(opened, on), dict[str, list[str]]()
    with contextlib.closing(Arena()) as arena:
        for group in opened.by_spaces(opened.tasks):
            for name in group:
                for other in _substitutes(opened, tasks[name], group, arena, episodes, tolerance):
                    serves.setdefault(other, []).append(name)
        policies, copy = cover(serves), opened.copy_to(None)
        for name, source in policies.items():
            if source != name:
                _share(copy, tasks[name], source, arena)
    return Consolidated(copy.publish(Path(out), opened), {name: policies[name] for name in tasks})


def cover(serves: dict[str, list[str]]) -> dict[str, str]:
    """A policy for each task, by taking in turn whichever serves most of those that are left."""
    chosen: dict[str, str] = {}
    while left := {
        policy: [t for t in tasks if t not in chosen]
        for policy, tasks in serves.items()
        if set(tasks) - chosen.keys()
    }:
        best = max(left, key=lambda policy: (len(left[policy]), policy in left[policy]))
        chosen |= dict.fromkeys(left[best], best)
    # A policy that is kept anyway stays with its own task.
    return chosen | {policy: policy for policy in chosen.values()}


def _substitutes(
    library: Library, task: Task, among: list[str], arena: Arena, episodes: int, tolerance: float
) -> list[str]:
    trial, scoring = library.entry(task.name).trial, library.details(task.name).scoring
    rng = stream(trial.seed, "consolidation", task.name)
    seeds = [training_seed(rng) for _ in range(episodes)]

    def play(policy: str, count: int) -> Episodes:
        return arena.play(task, library.policy(policy), seeds[:count], trial.max_steps)

    stages = {min(_SCREENING_EPISODES, episodes): tolerance + _SCREENING_LOSS, episodes: tolerance}
    own = {count: play(task.name, count) for count in stages}
    return [
        other
        for other in among
        if other == task.name
        or all(_loss(own[n], play(other, n), scoring) <= most for n, most in stages.items())
    ]


def _loss(own: Episodes, other: Episodes, scoring: Scoring) -> float:
    if scoring.success:
        return float(own.successes.mean() - other.successes.mean())
    # Unclipped, or a score of 0 or 1 would hide any difference.
    size = np.ptp(scoring.range) if scoring.range else abs(own.returns.mean())
    return float((own.returns.mean() - other.returns.mean()) / max(size, 1e-12))


def _share(library: Library, task: Task, source: str, arena: Arena) -> None:
    """Give `task` the policy of `source`, with the scaling and critics that belong to it."""
    entry, theirs = library.entry(task.name), library.entry(source)
    details = library.details(task.name)
    adapter = dataclasses.replace(library.details(source).adapter, actions=details.adapter.actions)
    library.replace_details(task.name, dataclasses.replace(details, adapter=adapter))
    own = {key: file for key, file in entry.extras.items() if key in _ABOUT_THE_TASK}
    borrowed = {key: file for key, file in theirs.extras.items() if key not in _ABOUT_THE_TASK}
    entry.policy, entry.sampled, entry.extras = theirs.policy, theirs.sampled, own | borrowed
    entry.notes.pop("blend", None)
    entry.notes["shares"] = source
    policy = library.policy(task.name)
    outcome = run_trial(task, policy, details.scoring, entry.trial, repeats=False, arena=arena)
    entry.score, entry.mean_return = outcome.score, outcome.mean_return
