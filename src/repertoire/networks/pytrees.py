"""Teaches JAX our networks, and checkpoints JAX's types. Importing it is enough."""

import dataclasses
import sys
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from repertoire.core import names
from repertoire.core.records import Codec, register_codec
from repertoire.networks.trees import register_with_jax

_FUNCTION_PACKAGES = ("jax", "equinox")
"""Only their functions can be saved, so that a file cannot name one that does harm."""


def _is_key(value: object) -> bool:
    return isinstance(value, jax.Array) and jnp.issubdtype(value.dtype, jax.dtypes.prng_key)


def _take_module_apart(module: eqx.Module) -> list[Any]:
    fields = {each.name: getattr(module, each.name) for each in dataclasses.fields(module)}
    return [names.name_of(type(module)), fields]


def _build_module(name: str, fields: dict[str, Any]) -> eqx.Module:
    # As Equinox rebuilds a pytree: a layer's constructor would draw new weights.
    module: eqx.Module = object.__new__(names.defined_subclass(eqx.Module, name))
    for field, value in fields.items():
        object.__setattr__(module, field, value)
    return module


def _function_name(function: object) -> list[str] | None:
    """Where JAX or Equinox keeps a function, such as a layer's activation."""
    home = getattr(function, "__module__", None) or ""
    if not callable(function) or home.partition(".")[0] not in _FUNCTION_PACKAGES:
        return None
    members = vars(sys.modules[home]).items()
    return next(([home, name] for name, member in members if member is function), None)


def _find_function(home: str, name: str) -> object:
    function = getattr(sys.modules.get(home), name, None)
    if _function_name(function) is None:
        raise ValueError(f"it holds an unknown function, {home}.{name}")
    return function


register_with_jax()
register_codec(
    "key",
    Codec(
        _is_key,
        lambda key: [np.asarray(jax.random.key_data(key)), str(jax.random.key_impl(key))],
        lambda data, kind: jax.random.wrap_key_data(data, impl=kind),
    ),
)
# Not as a NumPy array, whose arithmetic rounds differently.
register_codec(
    "jax", Codec(lambda value: isinstance(value, jax.Array), lambda a: [np.asarray(a)], jnp.asarray)
)
register_codec(
    "module", Codec(lambda value: isinstance(value, eqx.Module), _take_module_apart, _build_module)
)
register_codec(
    "function", Codec(lambda f: _function_name(f) is not None, _function_name, _find_function)
)
