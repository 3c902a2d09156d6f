"""Which software, code and data a run was made with, for its record."""

import contextlib
import functools
import importlib.metadata
import inspect
import platform
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import gymnasium as gym

from repertoire import __version__
from repertoire.core.bytecode import nested_code
from repertoire.core.contents import file_checksum
from repertoire.core.digests import Digests
from repertoire.core.fingerprints import captured_values, fingerprints
from repertoire.core.former_fingerprints import abridged, former_captured, former_sources
from repertoire.core.names import describe, name_of
from repertoire.core.store import checksum
from repertoire.runs.record import SOURCE, Former
from repertoire.tasks.profile import CheckedTask
from repertoire.tasks.task import Task

_PACKAGES = ("jax", "jaxlib", "equinox", "optax", "numpy", "pot", "gymnasium")
_SIMULATORS = {
    "minigrid": ["minigrid"],
    "MetaWorld": ["metaworld", "mujoco"],
    "mujoco": ["mujoco"],
    "MinAtar": ["minatar"],
}
_REGISTERED = (
    "entry_point",
    "kwargs",
    "max_episode_steps",
    "reward_threshold",
    "additional_wrappers",
)


def software_versions() -> dict[str, str]:
    return {"python": platform.python_version()} | _own_build() | _versions(_PACKAGES)


@functools.cache
def _own_build() -> dict[str, str]:
    """A checkout keeps its version number through many changes."""
    root = Path(__file__).parents[1]
    files = (f"{p.relative_to(root)} {file_checksum(str(p))}" for p in root.rglob("[!.]*.py"))
    return {"repertoire-rl": __version__, SOURCE: checksum("\n".join(sorted(files)).encode())}


def simulator_versions(checked: Sequence[CheckedTask]) -> dict[str, str]:
    classes = {cls for each in checked for top in each.survey.code for cls in top.__mro__}
    everything = " ".join(map(name_of, classes))
    packages = {p for mark, packages in _SIMULATORS.items() if mark in everything for p in packages}
    versions = _versions(sorted(packages))
    return versions | ({"metaworld tasks": "v3"} if "metaworld" in versions else {})


def environment_sources(checked: Sequence[CheckedTask], digest: Digests) -> dict[str, str]:
    specs = {spec.id: spec for each in checked for spec in _registrations(each.task)}
    registered = {
        f"gym.register({name!r})": digest([digest(getattr(spec, key)) for key in _REGISTERED])
        for name, spec in specs.items()
        if spec.namespace != "repertoire"
    }
    return fingerprints(_environment_code(checked), digest) | registered


def former_fingerprints(
    checked: Sequence[CheckedTask],
    digests: Digests,
    method_code: Iterable[Any],
    method_settings: Mapping[str, Any],
) -> Former:
    former = Former()
    # The first release could not start a run on which these fail, so there is none to compare with.
    with contextlib.suppress(TypeError, ValueError, OSError):
        for task in (each.task for each in checked):
            captured = former_captured(task.env)
            definition = describe(task.parts() | ({"captured": captured} if captured else {}))
            if definition != task.definition(digests):
                definition.pop("score", None)
                former.definitions[task.name] = abridged(definition)
        former.sources = former_sources(_environment_code(checked))
        former.method_sources = former_sources(method_code)
        former.method_settings = {
            key: abridged(describe(value))
            for key, value in method_settings.items()
            if describe(value) != digests.summary(value)
        }
    return former


def _registrations(task: Task) -> Iterator[gym.envs.registration.EnvSpec]:
    """The task's own, or those that its factory names."""
    if task._spec:
        yield task._spec
    elif inspect.isfunction(task.env):
        constants = (value for code in nested_code(task.env.__code__) for value in code.co_consts)
        for value in (*constants, *captured_values(task.env).values(), *task.kwargs.values()):
            if isinstance(value, str) and value in gym.registry:
                yield gym.registry[value]


def _environment_code(checked: Sequence[CheckedTask]) -> list[Any]:
    code = []
    for each in checked:
        code += [*each.survey.code, *(wrap for wrap, _ in each.task.loaded_wrappers())]
        code += [] if isinstance(each.task.env, str) else [each.task.env]
        code += [teacher] if inspect.isfunction(teacher := each.task.loaded_teacher()) else []
    return list({id(item): item for item in code}.values())


def _versions(packages: Iterable[str]) -> dict[str, str]:
    return {package: importlib.metadata.version(package) for package in packages}
