"""Noticing when a user's code or data changes, so that old results never pass for new ones."""

import functools
import inspect
import sys
from collections.abc import Iterable
from typing import Any

from repertoire.core.bytecode import is_code, values_read
from repertoire.core.contents import class_attributes, file_checksum
from repertoire.core.digests import Digests
from repertoire.core.names import name_of
from repertoire.core.origins import file_of, home_of, is_users
from repertoire.core.store import checksum

_VERSIONED = {
    "repertoire",
    "gymnasium",
    "equinox",
    "minigrid",
    "metaworld",
    *sys.stdlib_module_names,
}
"""A run records the versions of these, in place of their code."""


def fingerprints(code: Iterable[Any], digest: Digests | None = None) -> dict[str, str]:
    """Checksums of classes and functions, by name.

    Code in a module counts with its whole file, and with the user's modules that it imports. Code
    in a script or notebook counts alone, with the values that it reads.
    """
    digest = digest or Digests()
    found: dict[str, set[str]] = {}
    for item in code:
        if isinstance(item, functools.partial):
            item = item.func
        item = item if is_code(item) else type(item)
        for part in getattr(item, "__mro__", [item]):
            for name, value in _checksums(part, digest).items():
                found.setdefault(name, set()).add(value)
    return {name: checksum(" ".join(sorted(values)).encode()) for name, values in found.items()}


def _checksums(code: Any, digest: Digests) -> dict[str, str]:
    name, home = name_of(code), home_of(code)
    if home is None and inspect.isclass(code):
        return {f"{name}.{key}": digest(value) for key, value in class_attributes(code).items()}
    if home is None:
        # What it reads is in the task's definition.
        return {name: digest(code.__code__)}
    if (file := file_of(home)) and is_users(file):
        return {name: digest(home)}
    is_versioned = code.__module__.partition(".")[0] in _VERSIONED
    return {name: file_checksum(file)} if file and not is_versioned else {}


def captured_values(factory: Any) -> dict[str, Any]:
    """What a factory such as `lambda: Pole(mass)` brings with it, but for installed code."""
    if inspect.isfunction(factory):
        return {name: v for name, v in values_read(factory).items() if not _is_installed(v)}
    return {"self": factory} if callable(factory) and not inspect.isclass(factory) else {}


def _is_installed(value: Any) -> bool:
    if not is_code(value):
        return False
    home = value if inspect.ismodule(value) else home_of(value)
    return home is not None and not ((file := file_of(home)) and is_users(file))
