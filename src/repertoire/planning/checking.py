"""Trying every task before any trains, and fitting them all to one set of network sizes."""

from collections.abc import Sequence

from repertoire.core.errors import InputError, TrainingError
from repertoire.library.library import Library
from repertoire.tasks.adapter import Adapter, Sizes
from repertoire.tasks.profile import CheckedTask, Survey, scoring_of, survey
from repertoire.tasks.protocol import MAX_OUTPUTS, RunSettings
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


def _needs(found: Survey) -> Sizes:
    actions = found.actions
    choices = int(actions.choices.max()) if actions.discrete else 0
    return Sizes(found.observations.size, actions.entries, choices)


def _sizes(surveys: Sequence[Survey], settings: RunSettings) -> Sizes:
    needs, room = list(map(_needs, surveys)), settings.reserve
    discrete = surveys[0].actions.discrete
    sizes = Sizes(
        features=max(room.observations, *(need.features for need in needs)),
        entries=max(room.action_entries if discrete else room.actions, *(n.entries for n in needs)),
        choices=max(room.actions, *(need.choices for need in needs)) if discrete else 0,
        constant=settings.constant_input,
    )
    if not 1 <= sizes.outputs <= MAX_OUTPUTS:
        raise InputError(f"Actions need {sizes.outputs:,} outputs; the limit is {MAX_OUTPUTS:,}.")
    return sizes


def _require_room(task: Task, found: Survey, library: Library) -> None:
    need, room = _needs(found), library.manifest.sizes
    if task.name in library.tasks:
        raise InputError(
            f"{library.name} already has a task named {task.name!r}. Rename the new one, or drop "
            "the old with `repertoire library remove`."
        )
    if bool(need.choices) != bool(room.choices):
        kind = "discrete" if room.choices else "continuous"
        raise InputError(f"Task {task.name!r} has {found.spaces}, but {library.name} is {kind}.")
    limits = {
        "observations": (need.features, room.features),
        "action_entries" if room.choices else "actions": (need.entries, room.entries),
    } | ({"actions": (need.choices, room.choices)} if room.choices else {})
    for key, (needed, available) in limits.items():
        if needed > available:
            raise InputError(
                f"Task {task.name!r} does not fit {library.name}: it needs {key} of size {needed}, "
                f"and the library has {available}. A new library can set reserve.{key}={needed}."
            )


def _notices(task: Task, found: Survey, settings: RunSettings) -> tuple[str, ...]:
    notices = [f"{field} is text, and is left out." for field in found.observations.text]
    is_open = task.score is None and not found.tabular
    if is_open and scoring_of(task.for_seed(0), found, settings.eval_max_steps).range is None:
        notices.append(
            "It has no reward_threshold above a random policy's return, so it gets no score. "
            "Add a line such as `score: [0, 100]` with the returns that count as 0 and 1."
        )
    return tuple(f"Task {task.name!r}: {notice}" for notice in notices)
