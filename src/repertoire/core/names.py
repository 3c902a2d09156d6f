"""Finding code by its `module:name`, naming it, and noticing when a user's code changes."""

import functools
import inspect
import json
import pkgutil
import re
import sys
import sysconfig
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from repertoire.core.errors import InputError
from repertoire.core.store import checksum

_PLAIN = (bool, int, float, str, list, tuple, dict, np.ndarray, np.generic)


def load(name: str) -> Any:
    """Import and return the object named `module:name`."""
    try:
        return pkgutil.resolve_name(name)
    except Exception as error:
        raise InputError(f"Cannot load {name!r}: {type(error).__name__}: {error}") from error


def make_importable(folder: Path) -> None:
    if (entry := str(folder.resolve())) not in sys.path:
        sys.path.append(entry)


def name_of(code: Any) -> str:
    named = code if hasattr(code, "__qualname__") else type(code)
    return f"{named.__module__}:{named.__qualname__}"


def is_loadable(code: Any) -> bool:
    """Whether another process could find `code` from its name alone."""
    name = name_of(code)
    return hasattr(code, "__qualname__") and "<" not in name and not name.startswith("__main__")


def describe(value: Any) -> Any:
    """`value` as JSON data that is equal from one process to the next."""
    return json.loads(json.dumps(value, default=_stand_in), parse_constant=str)


def _stand_in(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, set | frozenset):
        return sorted(map(repr, value))
    if isinstance(value, functools.partial):
        return [value.func, value.args, value.keywords]
    return name_of(value) if callable(value) else re.sub(" at 0x[0-9a-f]+", "", repr(value))


def fingerprints(code: Iterable[Any]) -> dict[str, str]:
    """Checksums of those classes and functions that are the user's own rather than installed.

    Code in a module counts with its whole file. Code in the running script counts alone, so that
    editing the script to add a seed is not a change.
    """
    found: dict[str, str] = {}
    for item in code:
        if isinstance(item, functools.partial):
            item = item.func
        if not (inspect.isclass(item) or inspect.isroutine(item)):
            item = type(item)
        for part in getattr(item, "__mro__", [item]):
            if (text := _own_source(part)) is not None:
                name = name_of(part)
                found[name] = checksum((found.get(name, "") + text).encode())
    return found


def _own_source(code: Any) -> str | None:
    file = getattr(sys.modules.get(code.__module__), "__file__", None)
    if code.__module__ == "__main__":
        if inspect.isclass(code) and file and Path(file).is_file():
            return inspect.getsource(code)
        functions = vars(code).values() if inspect.isclass(code) else [code]
        return repr([_outline(f.__code__) for f in functions if inspect.isfunction(f)])
    if file is None or code.__module__.startswith("repertoire."):
        return None
    if file.startswith(sysconfig.get_path("stdlib")) or "-packages" in file:
        return None
    return Path(file).read_bytes().decode(errors="replace")


def _outline(code: Any) -> Any:
    """A function's instructions and constants. A notebook has no source file, and a lambda's
    source is its whole line.
    """
    if not inspect.iscode(code):
        return describe([code]) if isinstance(code, frozenset) else code
    return code.co_code, code.co_names, [_outline(constant) for constant in code.co_consts]


def captured_values(function: Any) -> dict[str, Any]:
    """The plain values that a factory such as `lambda: Pole(mass)` takes from around it."""
    if not inspect.isfunction(function):
        return {}
    closure = inspect.getclosurevars(function)
    parameters = inspect.signature(function).parameters.items()
    around = {**closure.globals, **closure.nonlocals, **{n: p.default for n, p in parameters}}
    return {name: value for name, value in around.items() if isinstance(value, _PLAIN)}
