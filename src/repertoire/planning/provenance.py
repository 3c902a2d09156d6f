"""Which software a run was made with, for its record."""

import importlib.metadata
import platform
from collections.abc import Iterable, Sequence

from repertoire.core.fingerprints import fingerprints
from repertoire.core.names import name_of
from repertoire.tasks.profile import CheckedTask

_PACKAGES = ("repertoire-rl", "jax", "jaxlib", "equinox", "optax", "numpy", "pot", "gymnasium")
_SIMULATORS = {"minigrid": ["minigrid"], "MetaWorld": ["metaworld", "mujoco"], "mujoco": ["mujoco"]}


def software_versions() -> dict[str, str]:
    return {"python": platform.python_version()} | _versions(_PACKAGES)


def simulator_versions(checked: Sequence[CheckedTask]) -> dict[str, str]:
    classes = {cls for each in checked for top in each.survey.code for cls in top.__mro__}
    everything = " ".join(map(name_of, classes))
    packages = {p for mark, packages in _SIMULATORS.items() if mark in everything for p in packages}
    versions = _versions(sorted(packages))
    return versions | ({"metaworld tasks": "v3"} if "metaworld" in versions else {})


def environment_sources(checked: Sequence[CheckedTask]) -> dict[str, str]:
    code = []
    for each in checked:
        code += [*each.survey.code, *(wrap for wrap, _ in each.task.loaded_wrappers())]
        code += [] if isinstance(each.task.env, str) else [each.task.env]
    return fingerprints({id(item): item for item in code}.values())


def _versions(packages: Iterable[str]) -> dict[str, str]:
    return {package: importlib.metadata.version(package) for package in packages}
