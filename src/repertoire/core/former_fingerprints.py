"""The weaker fingerprints that the first release recorded, for comparing with its runs.

What these functions return must never change.
"""

import functools
import inspect
import json
import sys
import sysconfig
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from repertoire.core.names import describe, name_of
from repertoire.core.store import checksum

_PLAIN = (bool, int, float, str, list, tuple, dict, np.ndarray, np.generic)
_MOST_KEYS, _MOST_CHARACTERS = 50, 2000


def former_sources(code: Iterable[Any]) -> dict[str, str]:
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


def former_captured(function: Any) -> dict[str, Any]:
    """The plain values that a factory such as `lambda: Pole(mass)` takes from around it."""
    if not inspect.isfunction(function):
        return {}
    closure = inspect.getclosurevars(function)
    parameters = inspect.signature(function).parameters.items()
    around = {**closure.globals, **closure.nonlocals, **{n: p.default for n, p in parameters}}
    return {name: value for name, value in around.items() if isinstance(value, _PLAIN)}


def abridged(data: Any) -> Any:
    """JSON data with a checksum for each long part. Those records held arrays in full."""
    if isinstance(data, dict) and len(data) <= _MOST_KEYS:
        return {key: abridged(value) for key, value in data.items()}
    text = json.dumps(data, sort_keys=True)
    return data if len(text) <= _MOST_CHARACTERS else f"<{checksum(text.encode())[:16]}>"
