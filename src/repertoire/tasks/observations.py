"""Flattening any supported observation into a vector of features."""

import dataclasses
import functools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from repertoire.core.errors import InputError
from repertoire.core.records import ADDED, Record

MAX_FEATURES = 100_000
"""That a fully connected layer reads."""
MAX_VALUES = 500_000
"""In an observation, the pixels of all its frames included."""
MAX_FRAMES = 64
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
        try:
            given = self.pick(observation) if self.path else observation
            # Always a copy: some environments overwrite the array that they last returned.
            values = np.array(given, np.float64 if self.wide or self.categories else np.float32)
        except (LookupError, TypeError, ValueError):
            raise InputError(
                f"{field_name(self.path)} is missing or not made of numbers: {observation!r:.200}"
            ) from None
        return self._encode_value(values)

    def _encode_value(self, given: np.ndarray) -> np.ndarray:
        values, exact = given, given.dtype == np.float64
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
            shown = whole.reshape(self.shape) if (whole == values).all() else given
            raise InputError(f"{field_name(self.path)} is {shown}, outside its space")
        features = np.zeros(self.size, np.float32)
        features[np.cumsum(self.categories) - self.categories + chosen] = 1
        return features

    def encode_rows(self, observations: Any) -> np.ndarray:
        try:
            rows = np.array(self.pick(observations), np.float64, ndmin=1)
        except (LookupError, TypeError, ValueError):
            raise InputError(f"{field_name(self.path)} is missing or not made of numbers") from None
        if self.categories or rows.shape[1:] != self.shape or not (np.abs(rows) <= _LARGEST).all():
            # One at a time, which also words the error.
            encoded = [self._encode_value(row) for row in rows]
            return np.array(encoded).reshape(len(rows), self.size)
        return rows.reshape(len(rows), self.size).astype(np.float64 if self.wide else np.float32)

    def decode(self, features: np.ndarray) -> Any:
        """The value that `encode` was given."""
        if self.categories:
            features = np.flatnonzero(features) - np.cumsum(self.categories) + self.categories
            features = features + self.starts
        return features.astype(self.dtype).reshape(self.shape)[()]


@dataclass(frozen=True)
class ObservationLayout(Record):
    fields: tuple[Field, ...]
    text: tuple[str, ...] = ()
    """The names of the text fields, which are left out."""
    frames: int = dataclasses.field(default=1, metadata=ADDED)
    """How many of the latest observations make up the features, the oldest first."""

    @classmethod
    def of(cls, space: Space[Any], frames: int = 1) -> "ObservationLayout":
        leaves = list(_leaves(space, ()))
        text = [path for path, leaf in leaves if leaf.dtype is not None and leaf.dtype.kind == "U"]
        fields = tuple(_field(path, leaf) for path, leaf in leaves if path not in text)
        layout = cls(fields, tuple(map(field_name, text)), frames)
        if not layout.size:
            raise InputError(f"the observation has no numbers in it: {space}")
        if layout.size > MAX_VALUES:
            raise InputError(
                f"the observation has {layout.size:,} features, over the limit of "
                f"{MAX_VALUES:,}. Shrink it with a wrapper"
            )
        return layout

    @functools.cached_property
    def size(self) -> int:
        return sum(each.size for each in self.stacked_fields)

    @property
    def stacked_fields(self) -> tuple[Field, ...]:
        return self.fields * self.frames

    def matches(self, other: "ObservationLayout") -> bool:
        """Whether the two have the same features, whatever their types of number."""
        ours, theirs = ([replace(f, dtype="") for f in x.stacked_fields] for x in (self, other))
        return ours == theirs

    def encode(self, observation: Any) -> np.ndarray:
        """One frame's finite features, newly made: float32, or float64 if any field is wide."""
        if len(self.fields) == 1:
            return self.fields[0].encode(observation)
        return np.concatenate([field.encode(observation) for field in self.fields])

    def encode_batch(self, observations: Any) -> np.ndarray:
        """A frame for each of a list of observations, or of a vector environment's batch."""
        if isinstance(observations, list):
            return np.array([self.encode(each) for each in observations])
        columns = [each.encode_rows(observations) for each in self.fields]
        if len({len(column) for column in columns}) > 1:
            raise InputError("the fields of the observations have different numbers of rows")
        return np.concatenate(columns, axis=1)

    def follow(self, earlier: np.ndarray | None, observation: Any) -> np.ndarray:
        """The features after `earlier`. At an episode's start, None, every frame is the first."""
        frame = self.encode(observation)
        if self.frames == 1:
            return frame
        if earlier is None:
            return np.tile(frame, self.frames)
        return np.concatenate([earlier[len(frame) : self.size], frame])

    def decode(self, features: np.ndarray) -> Any:
        """The latest observation in `features`, without its text."""
        latest = self.split(features[None, : self.size])[-len(self.fields) :]
        pairs = zip(self.fields, latest, strict=True)
        return nested([(each.path, each.decode(values[0])) for each, values in pairs])

    def split(self, features: np.ndarray) -> list[np.ndarray]:
        """(rows, size) features, field by field."""
        ends = np.cumsum([each.size for each in self.stacked_fields])
        return np.split(features, ends[:-1], axis=1)

    def rounded(self, observation: Any, features: np.ndarray) -> tuple[str, ...]:
        """The fields in which a narrow space loses much of what `features` (rows, size) vary by."""
        names = []
        for field, rows in zip(self.fields, self.split(features), strict=False):
            if not (field.wide or field.categories):
                given = np.array(field.pick(observation), np.float64).ravel()
                lost = np.abs(given - given.astype(np.float32))
                if (lost > np.maximum(rows.std(axis=0, dtype=np.float64) / 100, 1e-3)).any():
                    names.append(field_name(field.path))
        return tuple(names)


def nested(leaves: list[tuple[FieldPath, Any]]) -> Any:
    """The dictionaries and tuples that hold each value at its path."""
    if not leaves[0][0]:
        return leaves[0][1]
    parts = {
        key: nested([(path[1:], value) for path, value in leaves if path[0] == key])
        for key in dict.fromkeys(path[0] for path, _ in leaves)
    }
    return parts if isinstance(leaves[0][0][0], str) else tuple(parts.values())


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


def require_few_features(count: int) -> None:
    if count > MAX_FEATURES:
        raise InputError(
            f"An observation has {count:,} features, over the limit of {MAX_FEATURES:,}. "
            "Shrink it with a wrapper or, if it is an image, set encoder=auto."
        )
