"""Reading the seeds, methods and settings that a user types."""

import re
from collections.abc import Collection, Iterable
from numbers import Integral
from typing import Any, NamedTuple

from repertoire.core.catalogue import GROUPS
from repertoire.core.errors import InputError
from repertoire.core.settings import merge
from repertoire.core.yaml_text import parse_yaml

MAX_SEEDS = 500
Seeds = int | str | Iterable[int]
Methods = str | type | Iterable["str | type | Choice"]

_COMMA_OUTSIDE_BRACKETS = re.compile(r",(?![^\[]*\])")


def split_list(text: str) -> list[str]:
    """The items of `a,b,[c,d]`."""
    return [item.strip() for item in _COMMA_OUTSIDE_BRACKETS.split(text)]


def parse_seeds(given: Seeds) -> list[int]:
    """A seed, some seeds, or text such as `1,5,86-92`."""
    seeds: list[int] = []
    for part in _seed_parts(given):
        for seed in part:
            if (
                isinstance(seed, bool)
                or not isinstance(seed, Integral)
                or not 0 <= int(seed) < 2**32
            ):
                raise InputError(f"A seed is a whole number from 0 to {2**32 - 1}, not {seed!r}.")
            if seed in seeds:
                raise InputError(f"Seed {seed} is listed twice.")
            if len(seeds) == MAX_SEEDS:
                raise InputError(f"One command takes at most {MAX_SEEDS} seeds.")
            seeds.append(int(seed))
    if not seeds:
        raise InputError("The list of seeds is empty.")
    return seeds


def _seed_parts(given: Seeds) -> Iterable[Iterable[Any]]:
    if not isinstance(given, str):
        yield given if isinstance(given, Iterable) else [given]
        return
    for part in given.split(","):
        found = re.fullmatch(r"\s*([0-9]{1,20})\s*(?:-\s*([0-9]{1,20})\s*)?", part)
        if not found or int(found[2] or found[1]) < int(found[1]):
            raise InputError(
                f"Cannot read the seeds {given!r}. Give numbers and rising ranges, such as 1,86-92."
            )
        yield range(int(found[1]), int(found[2] or found[1]) + 1)


def parse_values(text: str, origin: str) -> list[Any]:
    return [parse_yaml(item, origin) for item in split_list(text)]


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """Nested settings from `KEY=VALUE` texts, whose values are YAML."""
    layers = []
    for assignment in assignments:
        key, _, text = (part.strip() for part in assignment.partition("="))
        if not key or not text:
            raise InputError(f"A setting is written KEY=VALUE, not {assignment!r}.")
        # Task names are text, whatever they look like.
        verbatim = key == "tasks" and not text.startswith("[")
        layers.append({key: text if verbatim else parse_yaml(text, f"The value of {key}")})
    return merge(*layers)


def parse_grid(assignments: Iterable[str]) -> dict[str, list[Any]]:
    grid = {}
    for assignment in assignments:
        key, _, text = (part.strip() for part in assignment.partition("="))
        if not key or not text or key in grid:
            raise InputError(f"Give each key of a grid once, as KEY=V1,V2, not {assignment!r}.")
        grid[key] = parse_values(text, f"A value of {key}")
    return grid


class Choice(NamedTuple):
    """One method with the settings that its label carries."""

    label: str
    method: str | type
    settings: dict[str, Any]
    """Under `method` and `learner`."""

    def extended(self, assignments: Iterable[str]) -> "Choice":
        parts = (assignment.removeprefix("method.") for assignment in assignments)
        return parse_label("@".join([self.label, *parts]))._replace(method=self.method)

    def with_method(self, name: str, shared: Collection[str] = ()) -> "Choice":
        """Another method, under the same learner settings and `shared` method settings."""
        keys = "learner.", *(f"{prefix}{key}=" for key in shared for prefix in ("", "method."))
        kept = [part for part in self.label.split("@")[1:] if part.startswith(keys)]
        return parse_label("@".join([name, *kept]))


def parse_label(label: str) -> Choice:
    """`amsc`, `amsc@temperature=4` or `amsc@embedding=frechet@learner.epochs=8`."""
    if re.search("[\ud800-\udfff]", label):
        raise InputError(f"A method's label has bytes that are not UTF-8: {label!r}.")
    if len(label.encode()) > 200:
        raise InputError(f"A method's label names a folder, so 200 bytes is its limit: {label!r}.")
    name, *parts = label.split("@")
    keyed = (p if p.startswith(("learner.", "method.")) else f"method.{p}" for p in parts)
    return Choice(label, name, parse_assignments(keyed))


def parse_methods(given: Methods) -> list[Choice]:
    choices: dict[str, Choice] = {}
    for item in [given] if isinstance(given, str | type) else given:
        if isinstance(item, str):
            labels = (label for part in split_list(item) for label in GROUPS.get(part, [part]))
            choices |= {label: parse_label(label) for label in labels}
        elif isinstance(item, Choice):
            choices[item.label] = item
        else:
            label = getattr(item, "__name__", repr(item))
            choices[label] = Choice(label, item, {})
    if not choices:
        raise InputError("The list of methods is empty.")
    return list(choices.values())
