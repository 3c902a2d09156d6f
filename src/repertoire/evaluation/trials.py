"""Scoring policies: during a run, and from a library afterwards."""

import os
from pathlib import Path
from typing import Any, NamedTuple

from repertoire.core import names
from repertoire.core.errors import InputError, TrainingError
from repertoire.core.seeds import evaluation_seeds
from repertoire.library.library import Library
from repertoire.library.manifest import Trial
from repertoire.tasks.curriculum_file import CurriculumSource, load_curriculum, task_from_entry
from repertoire.tasks.episodes import Actor, Arena, Scoring, play
from repertoire.tasks.profile import Survey, scoring_of, survey
from repertoire.tasks.task import Task

_KEYS = "policy", "task", "score", "return", "notice"
LibrarySource = Library | str | os.PathLike[str]


class Outcome(NamedTuple):
    score: float | None
    mean_return: float
    notice: str | None


def run_trial(
    task: Task,
    actor: Actor,
    scoring: Scoring,
    trial: Trial,
    *,
    repeats: bool,
    arena: Arena | None = None,
) -> Outcome:
    """If every episode `repeats` the first, as a greedy policy's do in a table, one is enough."""
    seeds = evaluation_seeds(trial.seed, task.name, 1 if repeats else trial.episodes)
    played = (arena.play if arena else play)(task, actor, seeds, trial.max_steps)
    notice = None
    if played.cut_short.any():
        notice = (
            f"Task {task.name!r}: an evaluation episode had not ended after {trial.max_steps:,} "
            "steps (eval_max_steps), so it was cut short."
        )
    return Outcome(scoring(played.returns, played.successes), float(played.returns.mean()), notice)


def evaluate(
    library: LibrarySource,
    task: str | None = None,
    *,
    on: CurriculumSource | None = None,
    episodes: int | None = None,
    sample: bool | None = None,
) -> list[dict[str, Any]]:
    """Score stored policies on their own tasks, or on every task of the curriculum `on`.

    Building a task imports the modules that it names. Each result has `policy`, `task`, `score`,
    `return` and `notice`. A policy whose spaces differ from a task's has neither score nor return.
    `sample` says whether discrete actions are drawn; by default each policy acts as it was stored.
    """
    opened = open_library(library)
    check_episodes(episodes)
    entries = opened.manifest.tasks if task is None else [opened.entry(task)]
    others = None if on is None else load_curriculum(on).tasks
    surveys: dict[str, Survey] = {}
    scorings: dict[tuple[str, int], Scoring] = {}
    results = []
    for entry in entries:
        policy = opened.policy(entry.name, sample=sample)
        trial = entry.trial.model_copy(update={"episodes": episodes or entry.trial.episodes})
        if others is None:
            scorings[entry.name, trial.seed] = opened.details(entry.name).scoring
        for target in others or [rebuild(opened, entry.name)]:
            target, key = target.for_seed(trial.seed), (target.name, trial.seed)
            found = surveys[target.name] = surveys.get(target.name) or tried(target)
            values: Any = None, None, f"Some policies do not fit {target.name!r}: {found.spaces}."
            if policy.adapter.matches(found):
                target = found.applied(target)
                scorings[key] = scorings.get(key) or scoring_of(target, found, trial.max_steps)
                repeats = found.tabular and not policy.sampled
                values = run_trial(target, policy, scorings[key], trial, repeats=repeats)
            results.append(dict(zip(_KEYS, (entry.name, target.name, *values), strict=True)))
    return results


def open_library(library: LibrarySource) -> Library:
    return library if isinstance(library, Library) else Library.open(library)


def check_episodes(episodes: int | None) -> None:
    if episodes is not None and not 1 <= episodes <= 10_000:
        raise InputError(f"episodes must be from 1 to 10,000, not {episodes}.")


def own_tasks(library: Library, on: CurriculumSource | None = None) -> dict[str, Task]:
    """Each stored task's environment, checked. `on` supplies those that it has by name."""
    given = {} if on is None else {task.name: task for task in load_curriculum(on).tasks}
    tasks = {}
    for entry in library.manifest.tasks:
        task = (given.get(entry.name) or rebuild(library, entry.name)).for_seed(entry.trial.seed)
        found = tried(task)
        if not library.details(entry.name).adapter.matches(found):
            raise InputError(f"Task {entry.name!r} now has {found.spaces}, unlike its policy.")
        tasks[entry.name] = found.applied(task)
    return tasks


def tried(task: Task) -> Survey:
    """A short trial, for a task that is only to be evaluated."""
    try:
        return survey(task, observation_scale=1)
    except TrainingError as error:
        raise InputError(str(error)) from error.__cause__


def rebuild(library: Library, name: str) -> Task:
    trial = library.entry(name).trial
    if trial.recipe is None:
        raise InputError(
            f"Only the script that trained {name!r} can build its environment. Pass the tasks: "
            "repertoire.evaluate(library, on=curriculum), or --on FILE."
        )
    if trial.folder:
        names.make_importable(Path(trial.folder))
    return task_from_entry({**trial.recipe, "name": name})
