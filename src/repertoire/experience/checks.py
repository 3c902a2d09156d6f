"""Argument checks. Each returns the value in plain Python form, or raises an error naming it."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from contextlib import contextmanager
from numbers import Integral, Real
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from repertoire.core.errors import InputError

Array: TypeAlias = NDArray[np.float64]
Features: TypeAlias = Sequence[float] | NDArray[Any]
T = TypeVar("T")
Function = TypeVar("Function", bound=Callable[..., Any])


def _wrong_type(name: str, value: object, expected: str) -> TypeError:
    return TypeError(f"{name} must be {expected}, not {type(value).__name__}.")


def instance(name: str, value: object, kind: type[T]) -> T:
    if not isinstance(value, kind):
        raise _wrong_type(name, value, f"of type {kind.__name__}")
    return value


def function(name: str, value: Function) -> Function:
    if not callable(value):
        raise _wrong_type(name, value, "callable")
    return value


def text(name: str, value: object) -> str:
    string = instance(name, value, str)
    if not string.strip():
        raise InputError(f"{name} must not be blank.")
    return string


def number(name: str, value: object, least: float = -math.inf, most: float = math.inf) -> float:
    if isinstance(value, bool) or not isinstance(value, Real):
        raise _wrong_type(name, value, "a number")
    try:
        result = float(value)
    except OverflowError:
        raise InputError(f"{name} is too large for a float.") from None
    if not math.isfinite(result):
        raise InputError(f"{name} must be finite, not {result}.")
    if result < least:
        raise InputError(f"{name} must be at least {least}, not {value}.")
    if result > most:
        raise InputError(f"{name} must be at most {most}, not {value}.")
    return result


def positive(name: str, value: object) -> float:
    result = number(name, value)
    if result <= 0:
        raise InputError(f"{name} must be above 0, not {value}.")
    return result


def whole(name: str, value: object, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise _wrong_type(name, value, "a whole number")
    if int(value) < least:
        raise InputError(f"{name} must be at least {least}, not {value}.")
    return int(value)


def sequence(name: str, values: object, check: Callable[[str, object], T]) -> tuple[T, ...]:
    """The items of an ordered collection, each passed through `check`."""
    if isinstance(values, str | bytes | Mapping | Set) or not isinstance(values, Iterable):
        raise _wrong_type(name, values, "a sequence")
    return tuple(check(f"{name}[{index}]", value) for index, value in enumerate(values))


def instances(name: str, values: object, kind: type[T]) -> tuple[T, ...]:
    return sequence(name, values, lambda item, value: instance(item, value, kind))


def vector(name: str, values: object, dim: int | None = None) -> tuple[float, ...]:
    numbers = sequence(name, values, number)
    if not numbers:
        raise InputError(f"{name} must not be empty.")
    if dim is not None and len(numbers) != dim:
        raise InputError(f"{name} must have dimension {dim}, not {len(numbers)}.")
    return numbers


def mapping(name: str, value: object) -> dict[str, Any]:
    if not isinstance(value, Mapping):
        raise _wrong_type(name, value, "a mapping")
    return {instance(f"Each key of {name}", key, str): item for key, item in value.items()}


def unique(name: str, values: Iterable[str]) -> None:
    seen = set()
    for value in values:
        if value in seen:
            raise InputError(f"{name} must be unique, and {value!r} is repeated.")
        seen.add(value)


@contextmanager
def no_overflow() -> Iterator[None]:
    """Raise on overflow, which would otherwise put NaN into weights and scores."""
    try:
        with np.errstate(over="raise", invalid="raise"):
            yield
    except FloatingPointError:
        raise InputError(
            "The arithmetic overflowed. Scale the features and rewards to about 1."
        ) from None
