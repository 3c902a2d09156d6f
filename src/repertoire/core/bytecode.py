"""What a function does and which values it reads. A notebook's functions have no source file."""

import contextlib
import dis
import inspect
import itertools
from collections.abc import Iterator
from types import CodeType, FunctionType
from typing import Any

from repertoire.core.origins import is_users


def nested_code(code: CodeType) -> Iterator[CodeType]:
    """`code`, and that of the functions and comprehensions inside it."""
    yield code
    for constant in filter(inspect.iscode, code.co_consts):
        yield from nested_code(constant)


def is_library_function(function: FunctionType) -> bool:
    file = function.__globals__.get("__file__")
    return bool(file) and function.__globals__["__name__"] != "__main__" and not is_users(str(file))


def values_read(function: FunctionType) -> dict[str, Any]:
    """The defaults, enclosing variables and globals that a function takes from around it.

    Of an object whose fields it only looks up, just those count: `args.mass`, and not `args.seed`.
    """
    code, enclosing = function.__code__, {}
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        # The variable may not have been assigned yet.
        with contextlib.suppress(ValueError):
            enclosing[name] = cell.cell_contents
    enclosing.pop("__class__", None)
    outer = {} if is_library_function(function) else function.__globals__
    scopes = {"LOAD_DEREF": enclosing, "LOAD_GLOBAL": outer, "LOAD_NAME": outer}
    steps = [step for part in nested_code(code) for step in dis.get_instructions(part)]
    # A global that the function itself assigns, such as a counter, is not an input.
    assigned = {step.argval for step in steps if step.opname == "STORE_GLOBAL"}
    found = {}
    for step, following in itertools.pairwise(steps):
        name, field = step.argval, following.argval
        if step.opname in scopes and name in scopes[step.opname] and name not in assigned:
            value = scopes[step.opname][name]
            fields = {} if is_code(value) else getattr(value, "__dict__", {})
            if following.opname in ("LOAD_ATTR", "LOAD_METHOD") and field in fields:
                name, value = f"{name}.{field}", fields[field]
            found[name] = value
    positional = reversed(code.co_varnames[: code.co_argcount])
    defaults = dict(zip(positional, reversed(function.__defaults__ or ()), strict=False))
    return found | defaults | (function.__kwdefaults__ or {})


def is_code(value: Any) -> bool:
    return inspect.ismodule(value) or inspect.isclass(value) or inspect.isfunction(value)
