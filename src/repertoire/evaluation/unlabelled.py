"""Scoring a library through its selector, which is not told the task."""

import contextlib
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple, TypedDict

import numpy as np

from repertoire.core.errors import InputError
from repertoire.core.seeds import evaluation_seeds
from repertoire.evaluation.trials import (
    LibrarySource,
    check_episodes,
    open_library,
    own_tasks,
    tried,
)
from repertoire.library.library import Library
from repertoire.library.selector import Chooser, Selection
from repertoire.tasks.curriculum_file import CurriculumSource, load_curriculum
from repertoire.tasks.episodes import Episodes
from repertoire.tasks.generators import seeded
from repertoire.tasks.hosting import Hosting
from repertoire.tasks.profile import scoring_of
from repertoire.tasks.stepping import FAULTS, fault
from repertoire.tasks.task import Task

NAMING_STEP = 30


class Played(NamedTuple):
    episodes: Episodes
    named: list[str | None]
    """The task that was believed after `NAMING_STEP` steps of each, or at its end if sooner."""


Unlabelled = TypedDict(
    "Unlabelled",
    {"task": str, "score": float | None, "return": float, "named": dict[str | None, int]},
)


def evaluate_unlabelled(
    library: LibrarySource,
    task: str | None = None,
    *,
    on: CurriculumSource | None = None,
    episodes: int | None = None,
) -> list[Unlabelled]:
    """Score the selector on the library's own tasks, or on those of the curriculum `on`.

    It starts each episode with no evidence. `named` is a row of the confusion matrix: in how many
    episodes it named each stored task by step 30, with None for those in which nothing fitted.
    """
    opened = open_library(library)
    check_episodes(episodes)
    # This refuses a library without forecasts, before any environment is built.
    opened.selector()
    groups, results = opened.by_spaces(opened.tasks), []
    curriculum = None if on is None else load_curriculum(on)
    if curriculum is None:
        tasks = list(own_tasks(opened).values())
        tasks = tasks if task is None else [tasks[opened.tasks.index(opened.entry(task).name)]]
    else:
        tasks = list(curriculum.tasks if task is None else curriculum.pick([task]))
    for each in tasks:
        trial = opened.entry(each.name if each.name in opened.tasks else opened.tasks[0]).trial
        found = tried(seeded_task := each.for_seed(trial.seed))
        group = next((g for g in groups if opened.details(g[0]).adapter.matches(found)), None)
        if group is None:
            raise InputError(f"No stored policy fits {each.name!r}, which has {found.spaces}.")
        seeds = evaluation_seeds(trial.seed, each.name, episodes or trial.episodes)
        played, named = play_unlabelled(
            opened, group, found.applied(seeded_task), seeds, trial.max_steps
        )
        if curriculum is None:
            scoring = opened.details(each.name).scoring
        else:
            scoring = scoring_of(seeded_task, found, trial.max_steps)
        score, mean = scoring(played.returns, played.successes), float(played.returns.mean())
        results.append(
            Unlabelled(
                {"task": each.name, "score": score, "return": mean, "named": dict(Counter(named))}
            )
        )
    return results


def play_unlabelled(
    library: Library,
    among: list[str],
    task: Task,
    seeds: Sequence[int],
    max_steps: int,
    *,
    remember: bool = False,
) -> Played:
    """An episode per seed. If it is to `remember`, its evidence carries over between them."""
    chooser, rows, named = Chooser(library, Selection.among(among)), [], []
    try:
        with seeded(0), contextlib.closing(Hosting(task, "evaluation").open(1)) as copies:
            for seed in seeds:
                chooser.state = chooser.state if remember else Selection.among(among)
                (features,), total, success = copies.reset([0], [seed]), 0.0, False
                for length in range(1, max_steps + 1):
                    (step,) = copies.step([0], [chooser.act(features).tolist()])
                    chooser.observe(step)
                    features, total = step.features, total + step.reward
                    success |= bool(step.success)
                    ended = step.terminated or step.truncated
                    if length <= NAMING_STEP:
                        believed = chooser.state.task
                    if ended:
                        break
                rows.append((total, success, length, not ended))
                named.append(believed)
    except FAULTS as error:
        raise fault(task.name, "an evaluation episode", error)  # noqa: B904
    return Played(Episodes(*map(np.array, zip(*rows, strict=True))), named)
