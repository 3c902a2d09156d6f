"""What any Python value is made of, as far as it can change a result."""

import copyreg
import functools
import hashlib
import inspect
import random
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from types import FunctionType, MappingProxyType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from repertoire.core.bytecode import is_code, is_library_function, values_read
from repertoire.core.names import name_of
from repertoire.core.origins import file_of, home_of, is_users

SCALARS = frozenset({type(None), bool, int, float, complex, str, bytes})
_LARGEST_TYPED_SEED = 2**64
"""NumPy draws 128 bits of entropy for a generator that is given no seed."""


class Contents(NamedTuple):
    label: str
    parts: Sequence[Any] = ()
    ordered: bool = True


def contents_of(value: Any) -> Contents:
    kind = type(value)
    if kind in (list, tuple):
        is_flat = SCALARS.issuperset(map(type, value))
        return Contents(repr(value)) if is_flat else Contents(kind.__name__, value)
    if isinstance(value, set | frozenset):
        return Contents("set", list(value), ordered=False)
    if kind in (dict, MappingProxyType):
        if not SCALARS.issuperset(map(type, value)):
            return Contents("dict", list(value.items()), ordered=False)
        keys = sorted(value, key=repr)
        return Contents(f"dict {keys}", [value[key] for key in keys])
    if kind in (np.ndarray, np.memmap):
        label = f"array {value.dtype} {value.shape}"
        if value.dtype.hasobject:
            return Contents(label, [value.tolist()])
        return Contents(label + hashlib.sha256(value.ravel().view(np.uint8)).hexdigest())
    if inspect.iscode(value):
        return Contents(repr((value.co_code, value.co_names)), value.co_consts)
    return _code(value) if is_code(value) else _instance(value)


def class_attributes(cls: type) -> dict[str, Any]:
    """Its own methods and values, without the bookkeeping that Python adds."""
    return {
        name: value
        for name, value in _without_caches(vars(cls), object).items()
        if not name.startswith(("__", "_abc_"))
        or (isinstance(value, FunctionType | staticmethod | classmethod) and "annotate" not in name)
    }


def file_checksum(file: str) -> str:
    return hashlib.sha256(Path(file).read_bytes()).hexdigest()


def _code(code: Any) -> Contents:
    if inspect.ismodule(code):
        file = file_of(code)
        if file and is_users(file):
            return Contents(file_checksum(file), list(_imported_by(code)), ordered=False)
        return Contents(code.__name__)
    if home := home_of(code):
        return Contents(name_of(code), [home])
    if inspect.isclass(code):
        return Contents(name_of(code), [code.__bases__, class_attributes(code)])
    instructions = None if is_library_function(code) else code.__code__
    return Contents(name_of(code), [instructions, values_read(code)])


def _imported_by(module: ModuleType) -> Iterable[ModuleType]:
    """The user's other modules that this one draws on."""
    found = set()
    for name, value in vars(module).items():
        if inspect.ismodule(value):
            # A package gains its submodules whenever anything imports them.
            found |= {value} if value.__name__ != f"{module.__name__}.{name}" else set()
        elif is_code(value) and value.__module__ in sys.modules:
            found.add(sys.modules[value.__module__])
    return (other for other in found if (file := file_of(other)) and is_users(file))


def _instance(value: Any) -> Contents:
    kind = type(value)
    ancestors = {(cls.__module__.partition(".")[0], cls.__name__) for cls in kind.__mro__}
    # These three pickle their layout in memory along with their data.
    if ("pandas", "DataFrame") in ancestors:
        return Contents("frame", [value.columns, *(column for _, column in value.items())])
    if ancestors & {("pandas", "Series"), ("pandas", "Index")}:
        return Contents(str(value.dtype), [value.to_numpy(), getattr(value, "index", None)])
    if ("torch", "Tensor") in ancestors:
        return Contents(str(value.dtype), [value.tolist()])
    # A generator's state moves whenever it is used, so only a seed that the user gave counts.
    if isinstance(value, np.random.Generator):
        seed = getattr(value.bit_generator.seed_seq, "entropy", None)
        is_typed = seed is not None and np.all(np.array(seed) < _LARGEST_TYPED_SEED)
        return Contents("generator", [seed if is_typed else None])
    if isinstance(value, np.random.RandomState | random.Random):
        return Contents("generator")
    if isinstance(value, property):
        return Contents("property", [value.fget, value.fset])
    if isinstance(value, functools.cached_property):
        return Contents("property", [value.func])
    if isinstance(value, staticmethod | classmethod):
        return Contents(kind.__name__, [value.__func__])
    if callable(value) and "__wrapped__" in getattr(value, "__dict__", {}):
        return Contents("decorated", [kind, value.__wrapped__])
    return _pickled(value)


def _pickled(value: Any) -> Contents:
    """What pickle would save. Its bytes will not do, since they vary with sharing and order."""
    kind = type(value)
    try:
        reducer = copyreg.dispatch_table.get(kind)
        reduced = reducer(value) if reducer else value.__reduce_ex__(4)
    except Exception:
        # A lock, a connection or an open file has no content to compare.
        return Contents("opaque", [kind, getattr(value, "__dict__", None)])
    if isinstance(reduced, str):
        return Contents(reduced, [kind])
    make, arguments, state, items, pairs = (*reduced, None, None, None)[:5]
    # With slots, the state is a pair of mappings.
    states = [
        _without_caches(part, kind) if type(part) is dict else part
        for part in (state if type(state) is tuple else [{} if state is None else state])
    ]
    return Contents("object", [make, arguments, states, list(items or ()), list(pairs or ())])


def _without_caches(attributes: Mapping[Any, Any], kind: type) -> dict[Any, Any]:
    return {
        name: value
        for name, value in attributes.items()
        if not str(name).lower().endswith("cache")
        and not isinstance(getattr(kind, str(name), None), functools.cached_property)
    }
