"""Trying every task before any trains, and fitting them all to one set of network sizes."""

import dataclasses
from collections.abc import Hashable, Iterable, Sequence

from repertoire.core.errors import InputError, TrainingError
from repertoire.library.fitting import Spaces, require_room, sizes_for
from repertoire.library.library import Library
from repertoire.planning.notices import advice, cautions
from repertoire.tasks.adapter import Adapter
from repertoire.tasks.episodes import Scoring
from repertoire.tasks.probing import disturbed_by
from repertoire.tasks.profile import CheckedTask, Survey, is_built_in, scoring_of, survey
from repertoire.tasks.protocol import RunSettings
from repertoire.tasks.task import Task
from repertoire.teaching.sources import check_teaching


def check_tasks(
    tasks: Sequence[Task], settings: RunSettings, preset: str, library: Library | None
) -> list[CheckedTask]:
    wanted = bool(library.manifest.sizes.encoder) if library else settings.convolves(preset)
    try:
        surveys, scorings = zip(*_try_each(tasks, settings, flat=not wanted), strict=True)
    except TrainingError as error:
        raise InputError(str(error)) from error.__cause__
    if len({found.actions.discrete for found in surveys}) > 1:
        listed = "".join(f"\n  {t.name}: {s.spaces}" for t, s in zip(tasks, surveys, strict=True))
        raise InputError(f"One curriculum cannot mix discrete and continuous actions:{listed}")
    convolves = wanted and (library is not None or all(found.picture for found in surveys))
    spaces = [Spaces(s.observations, s.actions, s.picture if convolves else None) for s in surveys]
    sizes = library.manifest.sizes if library else sizes_for(spaces, settings)
    if settings.sample_actions is True and not sizes.choices:
        raise InputError("sample_actions is for discrete actions, and these are continuous.")
    scalings = [library.details(name).adapter.scaling for name in library.tasks] if library else []
    checked = []
    for label, (task, found) in enumerate(zip(tasks, surveys, strict=True)):
        if library:
            _require_room(task, found.spaces, spaces[label], library)
        scaling = settings.scaling(task.name, found.scaling, scalings)
        scalings.append(scaling)
        if settings.until and not (task.score or found.tabular or scorings[label].range):
            raise InputError(
                f"`until` needs a score, and task {task.name!r} has none. Add a line such as "
                "`score: [0, 100]` with the returns that count as 0 and 1."
            )
        adapter = Adapter(
            found.observations, found.actions, scaling, sizes, label, spaces[label].picture
        )
        ready = dataclasses.replace(found.applied(task).portable(), workers=settings.workers)
        minor, grave = (
            tuple(f"Task {task.name!r}: {text}" for text in say(task, found, scorings[label]))
            for say in (advice, cautions)
        )
        if found.picture and not convolves and settings.encoder is None:
            minor += (
                f"Task {task.name!r}: Its image is read by a fully connected network. For "
                "convolutions, use --preset auto or set encoder=auto.",
            )
        check_teaching(ready, adapter)
        checked.append(CheckedTask(ready, found, adapter, minor + grave, grave))
    return checked


def _try_each(
    tasks: Sequence[Task], settings: RunSettings, *, flat: bool
) -> list[tuple[Survey, Scoring]]:
    """Each task's survey and default scoring. Tasks that build the same environment share them."""
    keys: list[Hashable] = [(task.identity(), task.score == "optimal") for task in tasks]
    distinct: dict[Hashable, tuple[Task, Survey]] = {}
    defaults: dict[Hashable, Scoring] = {}
    for key, task in zip(keys, tasks, strict=True):
        if key not in distinct:
            first = task.for_seed(0)
            distinct[key] = first, survey(first, settings.observation_scale, flat=flat)
        if task.score is None and not distinct[key][1].tabular and key not in defaults:
            first = dataclasses.replace(distinct[key][0], name=task.name, score=None)
            defaults[key] = scoring_of(first, distinct[key][1], settings.eval_max_steps)
    clashing, surveys = _clashing(distinct.values()), {}
    for key, (_, found) in distinct.items():
        if found.code[-1] in clashing:
            traits = dataclasses.replace(found.traits, shares_state=True)
            found = dataclasses.replace(found, traits=traits)
        surveys[key] = found
    return [(surveys[key], defaults.get(key, Scoring())) for key in keys]


def _clashing(tried: Iterable[tuple[Task, Survey]]) -> set[type]:
    """The environment classes whose tasks disturb each other, though a task's own copies do not."""
    latest: dict[type, Task] = {}
    clashing = set()
    for task, found in tried:
        kind, traits = found.code[-1], found.traits
        comparable = traits.repeats and not (traits.carries_state or traits.alone)
        if comparable and not is_built_in(task) and kind not in clashing:
            if kind in latest and disturbed_by(found.applied(task), latest[kind]):
                clashing.add(kind)
            latest[kind] = task
    return clashing


def _require_room(task: Task, described: str, spaces: Spaces, library: Library) -> None:
    if task.name in library.tasks:
        raise InputError(
            f"{library.name} already has a task named {task.name!r}. Rename the new one, or drop "
            "the old with `repertoire library remove`."
        )
    require_room(f"Task {task.name!r}", described, spaces, library)
