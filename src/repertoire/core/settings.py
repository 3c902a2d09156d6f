"""Typed settings, and turning their validation errors into one plain message."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, TypeVar, get_args

import pydantic
from pydantic import BeforeValidator, Field

from repertoire.core.errors import InputError, unknown


def _number(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("should be a number")
    return value


Number = Annotated[float, BeforeValidator(_number)]
Positive = Annotated[Number, Field(gt=0)]
NonNegative = Annotated[Number, Field(ge=0)]
Share = Annotated[Number, Field(ge=0, le=1)]
Whole = Annotated[int, BeforeValidator(_number), Field(ge=0)]
Count = Annotated[int, BeforeValidator(_number), Field(gt=0)]


class Settings(pydantic.BaseModel):
    """Immutable, hashable settings that refuse unknown keys. A field's docstring describes it."""

    model_config = pydantic.ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True
    )


def joined(owner: type, models: Sequence[type[Settings]]) -> type[Settings]:
    """One model with the fields of all `models`, to be `owner.Settings`. Earlier defaults win."""
    distinct = list(dict.fromkeys(models))
    bases = [m for m in distinct if not any(o is not m and issubclass(o, m) for o in distinct)]
    if len(bases) == 1:
        return bases[0]
    # Under this name, another process finds it through its owner.
    names = {"__module__": owner.__module__, "__qualname__": f"{owner.__qualname__}.Settings"}
    return type(f"{owner.__name__}Settings", tuple(bases), names)


Model = TypeVar("Model", bound=pydantic.BaseModel)


def validate(model: type[Model], values: Mapping[str, Any], prefix: str = "") -> Model:
    """Build `model`, or raise an `InputError` that names the first bad key after `prefix`."""
    try:
        return model.model_validate(values)
    except pydantic.ValidationError as error:
        # A misspelt key also shows up as a missing one, and the misspelling is the cause.
        problem = min(error.errors(), key=lambda found: found["type"] != "extra_forbidden")
    path = [str(part) for part in problem["loc"]]
    key = prefix + ".".join(path)
    if problem["type"] == "extra_forbidden":
        parent = key.removesuffix(path[-1])
        raise unknown("setting", key, [parent + name for name in _keys(model, path[:-1])])
    if problem["type"] == "missing":
        raise InputError(f"{key} is required.")
    reason = problem["msg"].removeprefix("Value error, ").removeprefix("Input ")
    if not path:
        raise InputError(f"{reason}.")
    raise InputError(f"{key} is {problem['input']!r:.80}: {reason[0].lower()}{reason[1:]}.")


def _keys(model: type[pydantic.BaseModel], path: list[str]) -> list[str]:
    """The keys allowed at `path` within `model`."""
    for name in path:
        if field := model.model_fields.get(name):
            for kind in (field.annotation, *get_args(field.annotation)):
                if isinstance(kind, type) and issubclass(kind, pydantic.BaseModel):
                    model = kind
    return list(model.model_fields)


def merge(*layers: Mapping[str, Any]) -> dict[str, Any]:
    """Merge nested mappings, later ones winning. A dotted key stands for nested ones."""
    merged: dict[str, Any] = {}
    for layer in layers:
        for dotted, given in layer.items():
            key, dot, rest = str(dotted).partition(".")
            value = {rest: given} if dot else given
            if isinstance(value, Mapping):
                earlier = merged.get(key)
                value = merge(earlier if isinstance(earlier, Mapping) else {}, value)
            merged[key] = value
    return merged
