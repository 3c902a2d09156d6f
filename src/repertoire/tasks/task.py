"""One task: how to build its environment, how long to train, and how to score it."""

import contextlib
import dataclasses
import inspect
import re
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Any, Literal

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec
from pydantic import Field, field_validator

from repertoire.core import names
from repertoire.core.contents import file_checksum
from repertoire.core.digests import Digests
from repertoire.core.errors import InputError
from repertoire.core.fingerprints import captured_values
from repertoire.core.settings import Count, Number, Settings, validate
from repertoire.tasks.observations import MAX_FRAMES
from repertoire.tasks.registry import Registrations, by_value, registration
from repertoire.tasks.stepping import OLD_API, close_after
from repertoire.tasks.traits import Traits
from repertoire.tasks.wrappers import adapt

Score = tuple[float, float] | Literal["success", "optimal"] | None


class TaskFields(Settings):
    """The plain fields of a task, as a file or a `Task` gives them."""

    name: str | None = Field(None, min_length=1, max_length=200)
    kwargs: dict[str, Any] = Field(default_factory=dict)
    wrappers: list[Any] = Field(default_factory=list)
    steps: Count | None = None
    score: Any = None
    frames: Count = Field(1, le=MAX_FRAMES)
    teacher: Any = None
    demonstrations: str | Path | None = None

    @field_validator("teacher")
    @classmethod
    def _can_act(cls, teacher: Any) -> Any:
        if isinstance(teacher, str | Path | None) or callable(getattr(teacher, "predict", teacher)):
            return teacher
        raise ValueError("should be module:function, an ONNX file, or something that can act")

    @field_validator("name")
    @classmethod
    def _one_line(cls, name: str | None) -> str | None:
        if name is not None and (not name.strip() or any(letter < " " for letter in name)):
            raise ValueError("should be one line of text")
        return name

    @field_validator("score")
    @classmethod
    def _known_score(cls, score: Any) -> Score:
        if score in (None, "success", "optimal"):
            return score
        if isinstance(score, list | tuple) and len(score) == 2:
            bounds = validate(_Range, {"low": score[0], "high": score[1]})
            if bounds.low < bounds.high:
                return bounds.low, bounds.high
        raise ValueError("should be success, or the returns that count as 0 and 1, as [low, high]")


class _Range(Settings):
    low: Number
    high: Number


class _Wrapper(Settings):
    wrapper: Any
    kwargs: dict[str, Any] = Field(default_factory=dict)


@dataclass(frozen=True)
class Task:
    """A Gymnasium environment to learn.

    Args:
        env: An id, `module:id`, or a function that returns a new environment each time.
        name: Unique within the curriculum; by default the id or the function's name.
        kwargs: Passed to the environment or function.
        wrappers: Innermost first. Each is a class or function, its `module:name`, or a mapping
            with such a `wrapper` and its `kwargs`.
        steps: This task's budget, in place of the curriculum's `steps_per_task`.
        score: The returns that count as 0 and 1, or "success" to read `info["success"]` or
            `info["is_success"]`.
        kwargs_for_seed: Further kwargs, as a function of the run's seed.
        frames: How many of the latest observations the policy sees at once.
        teacher: What to clone before learning: a function from an observation to an action, its
            `module:name`, an ONNX file, or a model with Stable-Baselines3's `predict`.
        demonstrations: Episodes to clone: an `.npz` file, or a local Minari data set.
    """

    env: str | Callable[..., gym.Env[Any, Any]]
    _: KW_ONLY
    name: str = ""
    kwargs: Mapping[str, Any] = field(default_factory=dict)
    wrappers: Sequence[Any] = ()
    steps: int | None = None
    score: Score = None
    kwargs_for_seed: Callable[[int], Mapping[str, Any]] | None = None
    frames: int = 1
    teacher: Any = None
    demonstrations: str | Path | None = None
    _spec: EnvSpec | None = field(default=None, repr=False, compare=False)
    # The check fills these in.
    traits: Traits = field(default=Traits(), repr=False, compare=False)
    registrations: Registrations = field(default=Registrations(), repr=False, compare=False)
    workers: int = field(default=1, repr=False, compare=False)
    action_masks: bool = field(default=True, repr=False, compare=False)
    logged: tuple[str, ...] = field(default=(), repr=False, compare=False)

    def __post_init__(self) -> None:
        if not (isinstance(self.env, str) or callable(self.env)):
            raise InputError(
                f"A task needs an id or a function that builds an environment, not {self.env!r}."
            )
        given = {key: getattr(self, key) for key in TaskFields.model_fields}
        fields = validate(TaskFields, {**given, "name": self.name or None})
        object.__setattr__(self, "steps", fields.steps)
        object.__setattr__(self, "score", fields.score)
        object.__setattr__(self, "frames", fields.frames)

    @property
    def is_taught(self) -> bool:
        return self.teacher is not None or self.demonstrations is not None

    def loaded_teacher(self) -> Any:
        """The teacher, imported if it is a `module:name`, and a `Path` if it is a file."""
        if not isinstance(self.teacher, str):
            return self.teacher
        is_name = re.fullmatch(r"[\w.]+:[\w.]+", self.teacher) and not self.teacher.endswith(
            ".onnx"
        )
        return names.load(self.teacher) if is_name else Path(self.teacher)

    def for_seed(self, seed: int) -> "Task":
        if self.kwargs_for_seed is None:
            return self
        kwargs = {**self.kwargs_for_seed(seed), **self.kwargs}
        return dataclasses.replace(self, kwargs=kwargs, kwargs_for_seed=None)

    def truncated(self, steps: int | None) -> "Task":
        """This task with its episodes cut after so many steps, if a number is given."""
        if steps is None:
            return self
        limit = {"wrapper": gym.wrappers.TimeLimit, "kwargs": {"max_episode_steps": steps}}
        return dataclasses.replace(self, wrappers=[*self.wrappers, limit])

    def portable(self) -> "Task":
        """This task with its registration attached, for a process that never ran `register`."""
        if not isinstance(self.env, str):
            return self
        return dataclasses.replace(self, _spec=by_value(self._spec or registration(self.env)))

    def make(self, **kwargs: Any) -> gym.Env[Any, Any]:
        """A new environment, as it is trained and evaluated."""
        return self.build(**kwargs)[0]

    def build(self, **kwargs: Any) -> tuple[gym.Env[Any, Any], list[str]]:
        """A new environment, and the names of the wrappers that were left out of it."""
        kwargs = {**self.kwargs, **kwargs}
        if isinstance(self.env, str):
            spec = self._spec or registration(self.env)
            env = gym.make(spec, disable_env_checker=True, **kwargs)
        else:
            env = self.env(**kwargs)
        with contextlib.ExitStack() as on_failure:
            if hasattr(env, "close"):
                close_after(on_failure, env)
            for wrap, arguments in self.loaded_wrappers():
                env = wrap(env, **arguments)
            if not isinstance(env, gym.Env):
                cure = f". If {OLD_API}" if hasattr(env, "step") else ""
                raise InputError(
                    f"it gave a {type(env).__name__}, not a Gymnasium environment{cure}"
                )
            adapted = adapt(env)
            on_failure.pop_all()
        return adapted

    def identity(self) -> Hashable:
        """Equal for tasks that build the same environment, for as long as both are alive."""
        built = [self.env, dict(self.kwargs), list(self.wrappers), self.kwargs_for_seed]
        return _identity(built), self.frames, self.action_masks

    def loaded_wrappers(self) -> list[tuple[Any, dict[str, Any]]]:
        loaded = []
        for given in self.wrappers:
            entry = given if isinstance(given, Mapping) else {"wrapper": given}
            parsed = validate(_Wrapper, entry, "wrappers.")
            code = names.load(parsed.wrapper) if isinstance(parsed.wrapper, str) else parsed.wrapper
            loaded.append((code, parsed.kwargs))
        return loaded

    def definition(self, digests: Digests | None = None) -> dict[str, Any]:
        """The task as JSON data, with a checksum for each value that is large or not plain."""
        summary = (digests or Digests()).summary

        def summaries(values: Mapping[str, Any]) -> dict[str, Any]:
            return {key: summary(value) for key, value in values.items()}

        def named(key: str, code: Any) -> dict[str, Any]:
            captured = summaries(captured_values(code))
            return {key: names.name_of(code)} | ({"captured": captured} if captured else {})

        parts = self.parts()
        for key in parts.keys() & {"kwargs", "kwargs_for_seed"}:
            parts[key] = summaries(parts[key])
        for entry in parts.get("wrappers", ()):
            entry |= named("wrapper", entry["wrapper"]) | {"kwargs": summaries(entry["kwargs"])}
        for key, source in (
            ("teacher", self.loaded_teacher()),
            ("demonstrations", self.demonstrations),
        ):
            if isinstance(source, str | Path):
                parts[key] = file_checksum(str(source)) if Path(source).is_file() else str(source)
            elif source is not None:
                # A model's weights cannot be told from its other state, so its class must do.
                parts[key] = names.name_of(source if inspect.isroutine(source) else type(source))
        return names.describe(parts | (named("factory", self.env) if callable(self.env) else {}))

    def parts(self) -> dict[str, Any]:
        """What it is built from, in a curriculum file's terms."""
        wrappers = [{"wrapper": code, "kwargs": kwargs} for code, kwargs in self.loaded_wrappers()]
        parts = {
            "env" if isinstance(self.env, str) else "factory": self.env,
            "kwargs": dict(self.kwargs),
            "kwargs_for_seed": self.kwargs_for_seed and self.kwargs_for_seed(0),
            "wrappers": wrappers,
            "score": self.score,
            "frames": self.frames > 1 and self.frames,
        }
        return {key: value for key, value in parts.items() if value}

    def recipe(self) -> dict[str, Any] | None:
        """The definition, if a file could rebuild the task from it."""
        wrappers = self.loaded_wrappers()
        code = [wrap for wrap, _ in wrappers] + ([] if isinstance(self.env, str) else [self.env])
        arguments = [dict(self.kwargs), *(kwargs for _, kwargs in wrappers)]
        if self.kwargs_for_seed or not all(map(names.is_loadable, code)) or not _plain(arguments):
            return None
        return names.describe(self.parts())


def _identity(value: Any, depth: int = 0) -> Any:
    if isinstance(value, bool | int | float | str | None):
        return type(value), value
    if depth < 8 and type(value) in (list, tuple, dict):
        items = [*value, *value.values()] if isinstance(value, dict) else value
        return type(value), *(_identity(item, depth + 1) for item in items)
    if depth < 8 and inspect.isfunction(value):
        # A comprehension makes a new function of the same lambda each time round.
        around = inspect.getclosurevars(value).nonlocals, value.__defaults__, value.__kwdefaults__
        return value.__code__, id(value.__globals__), *(_identity(x, depth + 1) for x in around)
    return id(value)


def _plain(value: Any) -> bool:
    if isinstance(value, dict):
        return all(isinstance(key, str) and _plain(item) for key, item in value.items())
    if isinstance(value, list | tuple):
        return all(map(_plain, value))
    return isinstance(value, bool | int | float | str | None) and names.describe(value) == value
