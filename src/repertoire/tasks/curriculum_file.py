"""Finding a curriculum by its name or its YAML file."""

import dataclasses
import io
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from repertoire.core import names
from repertoire.core.errors import InputError, unknown
from repertoire.core.settings import merge, validate
from repertoire.core.yaml_text import MAX_BYTES, parse_yaml
from repertoire.tasks.benchmarks import BENCHMARKS
from repertoire.tasks.curriculum import Curriculum
from repertoire.tasks.protocol import RunSettings
from repertoire.tasks.task import Task, TaskFields

CurriculumSource = Curriculum | str | os.PathLike[str]
_OWN_KEYS = {"name", "extends", "modules", "tasks"}


class _TaskEntry(TaskFields):
    env: str | None = None
    factory: str | None = None


class _File(RunSettings):
    name: str | None = None
    extends: str | None = None
    modules: str = "."
    tasks: list[Any] | None = None


def load_curriculum(source: CurriculumSource) -> Curriculum:
    if isinstance(source, Curriculum):
        return source
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"A curriculum is a name, a file or a Curriculum, not {source!r:.80}.")
    if isinstance(source, str) and source in BENCHMARKS:
        return Curriculum(extends=source)
    path = Path(source)
    if not path.is_file():
        if path.suffix or path.is_dir() or len(path.parts) > 1:
            raise InputError(f"There is no curriculum file {path}.")
        raise unknown("curriculum", str(source), BENCHMARKS)
    with path.open("rb") as file:
        content = parse_yaml(file.read(MAX_BYTES + 1), str(path))
    try:
        return _curriculum(content, path)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error.__cause__


def _curriculum(content: Any, path: Path) -> Curriculum:
    if not isinstance(content, dict):
        raise InputError("A curriculum file is a mapping with a list of tasks under `tasks:`.")
    content = merge(content)
    file = validate(_File, content)
    if "\0" in file.modules:
        raise InputError(f"modules is {file.modules!r:.80}: no folder can have that name.")
    folder = (path.parent / file.modules).resolve()
    names.make_importable(folder)
    tasks = file.tasks and [_task(entry, n, path.parent) for n, entry in enumerate(file.tasks, 1)]
    settings = {key: content[key] for key in content.keys() - _OWN_KEYS}
    name = file.name or path.stem
    return Curriculum(tasks, name=name, extends=file.extends, folder=folder, **settings)


def _task(entry: Any, number: int, folder: Path) -> Task | str:
    try:
        if isinstance(entry, str):
            return entry
        task = task_from_entry(entry)
        sources = {"teacher": task.teacher, "demonstrations": task.demonstrations}
        # Files are found from the curriculum's own folder. What is not there may be a name.
        found = {key: folder / name for key, name in sources.items() if isinstance(name, str)}
        paths: Any = {key: path.resolve() for key, path in found.items() if path.exists()}
        return dataclasses.replace(task, **paths)
    except InputError as error:
        raise InputError(f"task {number}: {error}") from error.__cause__


def task_from_entry(entry: Any) -> Task:
    """A task from its mapping in a file. This imports the modules that it names."""
    given = validate(_TaskEntry, entry)
    if bool(given.env) == bool(given.factory):
        raise InputError("Give either env or factory.")
    fields = {key: getattr(given, key) for key in TaskFields.model_fields}
    return Task(given.env or names.load(str(given.factory)), **{**fields, "name": given.name or ""})


def curriculum_yaml(curriculum: Curriculum, order: Iterable[str]) -> str | None:
    """A file with the named tasks in this order; None if only a script can build one of them."""
    built_in = Curriculum(extends=curriculum.extends).tasks if curriculum.extends else ()
    entries: list[Any] = []
    for task in curriculum.pick(order):
        if any(task.name == t.name and task.definition() == t.definition() for t in built_in):
            entries.append(task.name)
        elif (recipe := task.recipe()) and isinstance(task.teacher, str | Path | None):
            sources = {"teacher": task.teacher, "demonstrations": task.demonstrations}
            more = {"steps": task.steps} | {key: str(at) for key, at in sources.items() if at}
            entries.append({"name": task.name, **recipe} | {k: v for k, v in more.items() if v})
        else:
            return None
    header = {
        "name": f"{curriculum.name}-ordered",
        "extends": curriculum.extends,
        "modules": curriculum.folder and str(curriculum.folder),
    }
    content = {key: value for key, value in header.items() if value} | curriculum.settings
    text = io.StringIO()
    YAML().dump(names.describe(content | {"tasks": entries}), text)
    return text.getvalue()
