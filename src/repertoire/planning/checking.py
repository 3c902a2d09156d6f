"""Trying every task before any trains, and fitting them all to one set of network sizes."""

from collections.abc import Sequence

from repertoire.core.errors import InputError, TrainingError
from repertoire.library.fitting import Spaces, require_room, sizes_for
from repertoire.library.library import Library
from repertoire.tasks.adapter import Adapter, Sizes
from repertoire.tasks.profile import CheckedTask, Survey, scoring_of, survey
from repertoire.tasks.protocol import RunSettings
from repertoire.tasks.task import Task


def check_tasks(
    tasks: Sequence[Task], settings: RunSettings, library: Library | None
) -> list[CheckedTask]:
    try:
        surveys = [survey(task.for_seed(0), settings.observation_scale) for task in tasks]
        notices = [_notices(t, s, settings) for t, s in zip(tasks, surveys, strict=True)]
    except TrainingError as error:
        raise InputError(str(error)) from error.__cause__
    if len({found.actions.discrete for found in surveys}) > 1:
        listed = "".join(f"\n  {t.name}: {s.spaces}" for t, s in zip(tasks, surveys, strict=True))
        raise InputError(f"One curriculum cannot mix discrete and continuous actions:{listed}")
    sizes = library.manifest.sizes if library else _sizes(surveys, settings)
    scalings = [library.details(name).adapter.scaling for name in library.tasks] if library else []
    checked = []
    for label, (task, found) in enumerate(zip(tasks, surveys, strict=True)):
        if library:
            _require_room(task, found, library)
        measured = settings.observation_scale is None
        scalings.append(found.scaling.or_earlier(scalings) if measured else found.scaling)
        adapter = Adapter(found.observations, found.actions, scalings[-1], sizes, label)
        checked.append(CheckedTask(task.portable(), found, adapter, notices[label]))
    return checked


def _spaces(found: Survey) -> Spaces:
    return Spaces(found.observations, found.actions)


def _sizes(surveys: Sequence[Survey], settings: RunSettings) -> Sizes:
    spaces = list(map(_spaces, surveys))
    return sizes_for(spaces, settings.reserve, constant=settings.constant_input)


def _require_room(task: Task, found: Survey, library: Library) -> None:
    if task.name in library.tasks:
        raise InputError(
            f"{library.name} already has a task named {task.name!r}. Rename the new one, or drop "
            "the old with `repertoire library remove`."
        )
    require_room(f"Task {task.name!r}", found.spaces, _spaces(found), library)


def _notices(task: Task, found: Survey, settings: RunSettings) -> tuple[str, ...]:
    notices = [f"{field} is text, and is left out." for field in found.observations.text]
    is_open = task.score is None and not found.tabular
    if is_open and scoring_of(task.for_seed(0), found, settings.eval_max_steps).range is None:
        notices.append(
            "It has no reward_threshold above a random policy's return, so it gets no score. "
            "Add a line such as `score: [0, 100]` with the returns that count as 0 and 1."
        )
    return tuple(f"Task {task.name!r}: {notice}" for notice in notices)
