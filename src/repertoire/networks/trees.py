"""Dataclasses that JAX takes as pytrees, though defining and using them does not import it.

A library's policies are made of these, so that acting needs NumPy alone.
"""

import abc
import dataclasses
import sys
from typing import Any, dataclass_transform

from repertoire.core.records import Record

STATIC = {"static": True}
"""The metadata of a field that fixes what is compiled. Equinox marks its own the same way."""

_waiting: list[type["Tree"]] = []


@dataclass_transform(field_specifiers=(dataclasses.field,))
class Tree(Record, abc.ABC):
    """Every subclass becomes a dataclass. Treat its instances as immutable."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        dataclasses.dataclass(eq=False)(cls)
        _waiting.append(cls)
        if "jax" in sys.modules:
            register_with_jax()


def register_with_jax() -> None:
    while _waiting:
        _register(_waiting.pop())


def _register(cls: Any) -> None:
    from jax import tree_util

    fields = dataclasses.fields(cls)
    static = [each.name for each in fields if each.metadata.get("static")]
    dynamic = [each.name for each in fields if each.name not in static]
    keys = list(map(tree_util.GetAttrKey, dynamic))

    def flatten(tree: Tree) -> tuple[list[Any], tuple[Any, ...]]:
        values = vars(tree)
        return [values[name] for name in dynamic], tuple(values[name] for name in static)

    def flatten_with_keys(tree: Tree) -> tuple[list[Any], tuple[Any, ...]]:
        children, fixed = flatten(tree)
        return list(zip(keys, children, strict=True)), fixed

    def unflatten(fixed: tuple[Any, ...], children: Any) -> Tree:
        # A subclass may have a constructor of its own, which takes other arguments.
        tree = object.__new__(cls)
        vars(tree).update(zip(static + dynamic, (*fixed, *children), strict=True))
        return tree

    tree_util.register_pytree_with_keys(cls, flatten_with_keys, unflatten, flatten)
