"""Telling a user's code from what is installed, and what a file defines from what a run made."""

import functools
import sys
import sysconfig
from pathlib import Path
from typing import Any

_PRODUCT = Path(__file__).parents[1]


@functools.cache
def is_users(file: str) -> bool:
    """Whether the file lies outside Python, its installed packages and Repertoire."""
    path = Path(file)
    installed = {"site-packages", "dist-packages"}.intersection(path.parts)
    roots = Path(sysconfig.get_path("stdlib")), _PRODUCT
    return not installed and not any(path.is_relative_to(root) for root in roots)


def file_of(module: Any) -> str | None:
    """A module's source. A script has none, since editing it to add a seed is not a change."""
    content = getattr(module, "__dict__", {})
    file = content.get("__file__")
    return file if file and content["__name__"] != "__main__" and Path(file).is_file() else None


def home_of(code: Any) -> Any:
    """The module that defines a class or function under its own name, if one does.

    None for a script's code, a lambda, or a class made by a call.
    """
    module = found = sys.modules.get(code.__module__)
    for name in code.__qualname__.split("."):
        found = getattr(found, name, None)
    return module if found is code and code.__module__ != "__main__" else None
