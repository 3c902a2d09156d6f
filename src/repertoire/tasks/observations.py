"""Flattening any supported observation into a vector of features."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from repertoire.core.errors import InputError
from repertoire.core.records import Record

MAX_FEATURES = 100_000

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

    def encode(self, observation: Any) -> np.ndarray:
        for key in self.path:
            observation = observation[key]
        # Always a copy: some environments overwrite the array that they last returned.
        values = np.array(observation, np.float64 if self.categories else np.float32)
        if values.shape != self.shape:
            raise InputError(f"{field_name(self.path)} has shape {values.shape}, not {self.shape}")
        if np.count_nonzero(np.isfinite(values)) < values.size:
            raise InputError(f"{field_name(self.path)} holds {values[~np.isfinite(values)][0]}")
        if not self.categories:
            return values.ravel()
        chosen = values.ravel().astype(int) - self.starts
        if ((chosen < 0) | (chosen >= self.categories)).any():
            raise InputError(f"{field_name(self.path)} is {observation}, outside its space")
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
        """A new float32 vector of `size` finite features."""
        if len(self.fields) == 1:
            return self.fields[0].encode(observation)
        return np.concatenate([field.encode(observation) for field in self.fields])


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
