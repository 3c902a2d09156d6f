"""Checksums of any Python value that are equal from one process to the next."""

import hashlib
import json
from typing import Any

import numpy as np

from repertoire.core.contents import SCALARS, contents_of
from repertoire.core.names import describe, name_of

_MOST_ITEMS, _MOST_LEVELS, _MOST_CHARACTERS = 100, 4, 2000


class Digests:
    """Remembers what it has read, since many tasks may share one large table."""

    def __init__(self) -> None:
        # Holding the value keeps its id from passing to another.
        self._known: dict[int, tuple[Any, str]] = {}

    def __call__(self, value: Any) -> str:
        if id(value) not in self._known:
            self._known[id(value)] = value, _digest(value)
        return self._known[id(value)][1]

    def summary(self, value: Any, level: int = 0) -> Any:
        """`value` as JSON data if it is small and plain, and otherwise its name and checksum."""
        shown, kind = value, type(value)
        if isinstance(value, np.number | np.bool_) or _is_small_array(value):
            shown = value.tolist()
        elif kind in (list, tuple, dict) and len(value) <= _MOST_ITEMS and level < _MOST_LEVELS:
            if kind is not dict:
                shown = [self.summary(item, level + 1) for item in value]
            elif all(type(key) is str for key in value):
                shown = {key: self.summary(item, level + 1) for key, item in value.items()}
        is_plain = shown is not value or kind in SCALARS
        if is_plain and len(json.dumps(shown := describe(shown))) <= _MOST_CHARACTERS:
            return shown
        return f"<{name_of(value)} {self(value)[:16]}>"


def _is_small_array(value: Any) -> bool:
    """Whether a short list says all that there is to say of it."""
    is_array = type(value) is np.ndarray
    return is_array and value.size <= _MOST_ITEMS and value.dtype in (bool, int, float)


def _digest(root: Any) -> str:
    """Weisfeiler-Lehman refinement of the graph of objects, which may hold cycles and sets.

    Each round folds the labels of an object's parts into its own, until that tells no more objects
    apart. The result depends on neither addresses, nor the order of sets, nor what is shared.
    """
    objects, numbers = [[root]], {}
    labels: list[bytes] = []
    edges: list[tuple[list[int], bool]] = []
    for value in objects:
        label, parts, ordered = contents_of(value)
        scalars = [repr(part) if type(part) in SCALARS else "" for part in parts]
        inner = [part for part in parts if type(part) not in SCALARS]
        for part in inner:
            if id(part) not in numbers:
                numbers[id(part)] = len(objects)
                objects.append(part)
        labels.append(_hash([repr((label, scalars if ordered else sorted(scalars))).encode()]))
        edges.append(([numbers[id(part)] for part in inner], ordered))
    distinct = 0
    while distinct < (distinct := len(set(labels))):
        labels = [
            _hash([label, *(list if ordered else sorted)(labels[part] for part in linked)])
            for label, (linked, ordered) in zip(labels, edges, strict=True)
        ]
    return _hash([labels[0], *sorted(set(labels))]).hex()


def _hash(parts: list[bytes]) -> bytes:
    return hashlib.sha256(b"".join(parts)).digest()
