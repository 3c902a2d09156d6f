"""The built-in methods and embeddings, by `module:Class` so that listing them imports nothing."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from repertoire.core import names
from repertoire.core.errors import InputError, unknown


class Listing(NamedTuple):
    home: str
    summary: str


def _listed(package: str, rows: Mapping[str, tuple[str, str]]) -> dict[str, Listing]:
    return {name: Listing(f"repertoire.{package}.{at}", what) for name, (at, what) in rows.items()}


METHODS = _listed(
    "methods",
    {
        "amsc": ("amsc:AMSC", "masks over a frozen network, blended by task similarity"),
        "scratch": ("scratch:Scratch", "every task from nothing; the usual reference"),
        "finetune": ("finetune:Finetune", "one network for every task"),
    },
)

EMBEDDINGS = _listed(
    "similarity",
    {
        "wasserstein": ("wasserstein:Wasserstein", "optimal transport of state, action and reward"),
    },
)

GROUPS: dict[str, tuple[str, ...]] = {}


def find(kind: str, given: Any, listings: Mapping[str, Listing], base: type) -> Any:
    """The subclass of `base` that a built-in name, a `module:Class` or a class stands for."""
    found = given
    if isinstance(given, str):
        if given not in listings and ":" not in given:
            raise unknown(kind, given, listings)
        found = names.load(listings[given].home if given in listings else given)
    if not (isinstance(found, type) and issubclass(found, base)):
        raise InputError(f"The {kind} {given!r} is not a subclass of {base.__name__}.")
    if missing := sorted(getattr(found, "__abstractmethods__", ())):
        raise InputError(f"The {kind} {found.__name__} must define {', '.join(missing)}.")
    return found
