"""Finding code by its `module:name`, and naming code and values in JSON."""

import functools
import json
import pkgutil
import re
import sys
from pathlib import Path
from typing import Any

import numpy as np

from repertoire.core.errors import InputError


def load(name: str) -> Any:
    """Import and return the object named `module:name`."""
    try:
        return pkgutil.resolve_name(name)
    except (Exception, SystemExit) as error:
        raise InputError(f"Cannot load {name!r}: {type(error).__name__}: {error}") from error


def make_importable(folder: Path) -> None:
    if (entry := str(folder.resolve())) not in sys.path:
        sys.path.append(entry)


def name_of(code: Any) -> str:
    named = code if hasattr(code, "__qualname__") else type(code)
    return f"{named.__module__}:{named.__qualname__}"


def defined_subclass(base: type, name: str) -> type[Any]:
    """The latest subclass of `base` with this `name_of`. Nothing is imported to find it."""
    found, waiting = None, [base]
    while waiting:
        cls = waiting.pop(0)
        waiting += type.__subclasses__(cls)
        found = cls if name_of(cls) == name else found
    if found is None:
        raise ValueError(f"it holds a {name}, and no such class has been imported")
    return found


def is_loadable(code: Any) -> bool:
    """Whether another process could find `code` from its name alone."""
    name = name_of(code)
    if not hasattr(code, "__qualname__") or "<" in name or name.startswith("__main__"):
        return False
    # A class made by `type(...)` may be bound to another name than its own, or to none.
    try:
        return load(name) == code
    except InputError:
        return False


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
