"""Turning nested state into JSON plus arrays, and back, without pickle."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, NamedTuple

import numpy as np

from repertoire.core import names

CHUNK_BYTES = 2**20
"""Larger arrays are saved in pieces, so that a buffer's unchanged part is not written again."""

ADDED = {"added": True}
"""The metadata of a field that a later release added. It is left out while it has its default, so
that a policy's file keeps its checksum."""

_CLASSES: dict[str, type["Record"]] = {}


class Record:
    """Marks a dataclass or Equinox module that may be saved. Its fields are what is saved.

    Loading looks classes up among those already defined, so it never imports anything. The names
    of built-in records and their fields are part of the file formats.
    """

    own_file: ClassVar[bool] = False
    """Whether to save it apart, once, because it is large and shared or never changes."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        _CLASSES[_tag(cls)] = cls


class Codec(NamedTuple):
    """Saves another library's type in a checkpoint. A library of policies never holds one."""

    applies: Callable[[Any], bool]
    take_apart: Callable[[Any], Any]
    """Gives a list of values that can be saved."""
    build: Callable[..., Any]
    """Takes those as its arguments."""


def _build_named_tuple(name: str, items: list[Any]) -> Any:
    return names.defined_subclass(tuple, name)._make(items)


_CODECS = {
    # Such as Optax's states.
    "named tuple": Codec(
        lambda value: isinstance(value, tuple) and hasattr(value, "_make"),
        lambda value: [names.name_of(type(value)), list(value)],
        _build_named_tuple,
    )
}


def register_codec(name: str, codec: Codec) -> None:
    _CODECS[name] = codec


def is_built_in(cls: type) -> bool:
    return cls.__module__.startswith("repertoire.")


def _tag(cls: type) -> str:
    return cls.__name__ if is_built_in(cls) else f"{cls.__module__}.{cls.__name__}"


def _saved(record: Any) -> list[str]:
    return [
        field.name
        for field in dataclasses.fields(record)
        if not (field.metadata.get("added") and getattr(record, field.name) == field.default)
    ]


def encode(
    root: Any, save_apart: Callable[[Any], str], *, built_in_only: bool
) -> tuple[Any, dict[str, np.ndarray]]:
    """JSON for `root`, and the arrays that it refers to by name."""
    arrays: dict[str, np.ndarray] = {}

    def visit(value: Any, path: str) -> Any:
        if value is None or type(value) in (bool, int, float, str):
            return value
        if isinstance(value, Record):
            if built_in_only and not is_built_in(type(value)):
                raise TypeError(f"{type(value).__name__} is not a kind that a library can store.")
            if value.own_file and value is not root:
                return {"file": save_apart(value)}
            fields = {key: visit(getattr(value, key), f"{path}/{key}") for key in _saved(value)}
            return {"record": _tag(type(value)), "fields": fields}
        if type(value) in (list, tuple):
            items = [visit(item, f"{path}/{index}") for index, item in enumerate(value)]
            return {type(value).__name__: items}
        if type(value) is dict and all(isinstance(key, str) for key in value):
            return {"dict": {key: visit(item, f"{path}/{key}") for key, item in value.items()}}
        if isinstance(value, np.random.Generator):
            return {"generator": value.bit_generator.state}
        for kind, codec in (
            () if built_in_only or isinstance(value, np.ndarray) else _CODECS.items()
        ):
            if codec.applies(value):
                return {"codec": kind, "parts": visit(codec.take_apart(value), path)}
        if hasattr(value, "__array__"):
            array = np.asarray(value, order="C")
            if array.nbytes > CHUNK_BYTES:
                flat, length = array.ravel(), CHUNK_BYTES // array.itemsize
                pieces = np.split(flat, range(length, len(flat), length))
                return {"pieces": list(map(save_apart, pieces)), "shape": array.shape}
            name = str(len(arrays))
            arrays[name] = array
            return {"scalar" if isinstance(value, np.generic) else "array": name}
        raise TypeError(
            f"Cannot save {path.lstrip('/')}, a {type(value).__name__}. Saved state is made of "
            "arrays, numbers, text, lists, tuples, dicts with text keys, Record dataclasses, "
            "Optax states, Equinox layers and JAX keys."
        )

    return visit(root, ""), arrays


def decode(
    tree: Any,
    arrays: dict[str, np.ndarray],
    load: Callable[[str], Any],
    *,
    built_in_only: bool,
    older: Mapping[str, Callable[..., Any]] = {},
) -> Any:
    """What `encode` was given. `older` builds records that have since changed, by their names."""

    def visit(node: Any) -> Any:
        match node:
            case {"record": tag, "fields": fields} if tag in older:
                return older[tag](**{name: visit(field) for name, field in fields.items()})
            case {"codec": kind, "parts": parts} if not built_in_only:
                return _CODECS[kind].build(*visit(parts))
            case {"record": tag, "fields": fields}:
                cls = _CLASSES.get(tag)
                if cls is None or (built_in_only and not is_built_in(cls)):
                    raise ValueError(f"it holds an unknown kind of record, {tag!r}")
                return cls(**{name: visit(field) for name, field in fields.items()})
            case {"file": checksum}:
                return load(checksum)
            case {"list": items}:
                return [visit(item) for item in items]
            case {"tuple": items}:
                return tuple(visit(item) for item in items)
            case {"dict": items}:
                return {key: visit(item) for key, item in items.items()}
            case {"generator": state}:
                generator = np.random.default_rng()
                generator.bit_generator.state = state
                return generator
            case {"array": name}:
                return arrays[name]
            case {"pieces": pieces, "shape": shape}:
                return np.concatenate([load(piece) for piece in pieces]).reshape(shape)
            case {"scalar": name}:
                return arrays[name][()]
        return node

    return visit(tree)
