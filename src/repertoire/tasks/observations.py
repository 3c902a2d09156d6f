"""Flattening any supported observation into a vector of features."""

import functools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from repertoire.core.errors import InputError
from repertoire.core.records import Record

MAX_FEATURES = 100_000
_FEW = 24
_LARGEST = float(np.finfo(np.float32).max)

FieldPath = tuple[str | int, ...]


def field_name(path: FieldPath) -> str:
    return ".".join(map(str, ("observation", *path)))


@dataclass(frozen=True)
class Field(Record):
    """One array within an observation. Categorical entries become one-hot vectors."""

    path: FieldPath
    shape: tuple[int, ...]
    dtype: str
    categories: tuple[int, ...] = ()
    """Per entry, how many values it takes; empty for a numeric field."""
    starts: tuple[int, ...] = ()

    @property
    def size(self) -> int:
        return sum(self.categories) or math.prod(self.shape)

    @functools.cached_property
    def wide(self) -> bool:
        """Whether it holds numbers that float32 would round."""
        return not self.categories and not np.can_cast(self.dtype, np.float32)

    def pick(self, observation: Any) -> Any:
        for key in self.path:
            observation = observation[key]
        return observation

    def encode(self, observation: Any) -> np.ndarray:
        exact = self.wide or self.categories
        try:
            given = self.pick(observation) if self.path else observation
            # Always a copy: some environments overwrite the array that they last returned.
            values = np.array(given, np.float64 if exact else np.float32)
        except (LookupError, TypeError, ValueError):
            raise InputError(
                f"{field_name(self.path)} is missing or not made of numbers: {observation!r:.200}"
            ) from None
        if values.shape != self.shape:
            raise InputError(f"{field_name(self.path)} has shape {values.shape}, not {self.shape}")
        values = values.ravel()
        # On a few numbers Python is quicker than NumPy, and their norm shows that all are usable.
        if len(values) > _FEW or not math.hypot(*values.tolist()) <= _LARGEST:
            usable = np.abs(values) <= _LARGEST if exact else np.isfinite(values)
            if np.count_nonzero(usable) < values.size:
                raise InputError(f"{field_name(self.path)} holds {values[~usable][0]}")
        if not self.categories:
            return values
        whole = values.astype(int)
        chosen = whole - self.starts
        if ((chosen < 0) | (chosen >= self.categories) | (whole != values)).any():
            raise InputError(f"{field_name(self.path)} is {given}, outside its space")
        features = np.zeros(self.size, np.float32)
        features[np.cumsum(self.categories) - self.categories + chosen] = 1
        return features


@dataclass(frozen=True)
class ObservationLayout(Record):
    fields: tuple[Field, ...]
    text: tuple[str, ...] = ()
    """The names of the text fields, which are left out."""

    @classmethod
    def of(cls, space: Space[Any]) -> "ObservationLayout":
        leaves = list(_leaves(space, ()))
        text = [path for path, leaf in leaves if leaf.dtype is not None and leaf.dtype.kind == "U"]
        fields = tuple(_field(path, leaf) for path, leaf in leaves if path not in text)
        layout = cls(fields, tuple(map(field_name, text)))
        if not layout.size:
            raise InputError(f"the observation has no numbers in it: {space}")
        if layout.size > MAX_FEATURES:
            raise InputError(
                f"the observation has {layout.size:,} features, over the limit of "
                f"{MAX_FEATURES:,}. Shrink it with a wrapper"
            )
        return layout

    @property
    def size(self) -> int:
        return sum(field.size for field in self.fields)

    def encode(self, observation: Any) -> np.ndarray:
        """A new vector of `size` finite features: float32, or float64 if any field is wide."""
        if len(self.fields) == 1:
            return self.fields[0].encode(observation)
        return np.concatenate([field.encode(observation) for field in self.fields])

    def split(self, features: np.ndarray) -> list[np.ndarray]:
        """(rows, size) features, field by field."""
        return np.split(features, np.cumsum([field.size for field in self.fields])[:-1], axis=1)

    def rounded(self, observation: Any, features: np.ndarray) -> tuple[str, ...]:
        """The fields in which a narrow space loses much of what `features` (rows, size) vary by."""
        names = []
        for field, rows in zip(self.fields, self.split(features), strict=True):
            if not (field.wide or field.categories):
                given = np.array(field.pick(observation), np.float64).ravel()
                lost = np.abs(given - given.astype(np.float32))
                if (lost > np.maximum(rows.std(axis=0, dtype=np.float64) / 100, 1e-3)).any():
                    names.append(field_name(field.path))
        return tuple(names)


def _leaves(space: Space[Any], path: FieldPath) -> Iterator[tuple[FieldPath, Space[Any]]]:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        inner = space.spaces.items() if isinstance(space, spaces.Dict) else enumerate(space.spaces)
        for key, part in inner:
            yield from _leaves(part, (*path, key))
    else:
        yield path, space


def _field(path: FieldPath, space: Space[Any]) -> Field:
    shape, dtype = tuple(map(int, space.shape or ())), str(space.dtype)
    if isinstance(space, spaces.Box | spaces.MultiBinary):
        return Field(path, shape, dtype)
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        return Field(path, shape, dtype, *categories_of(space))
    raise InputError(
        f"{field_name(path)} is a {type(space).__name__} space. Observations may be Box, Discrete, "
        "MultiDiscrete, MultiBinary, or a Tuple or Dict of those"
    )


def categories_of(
    space: spaces.Discrete[Any] | spaces.MultiDiscrete,
) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """Per entry, the number of values and the first of them."""
    counts = space.n if isinstance(space, spaces.Discrete) else space.nvec
    return tuple(np.ravel(counts).tolist()), tuple(np.ravel(space.start).tolist())
