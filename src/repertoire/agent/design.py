"""Which method and learner an agent has, with their settings resolved and checked."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from repertoire.core import names
from repertoire.core.arguments import Choice
from repertoire.core.catalogue import LEARNERS, METHODS, find
from repertoire.core.errors import InputError, unknown
from repertoire.core.settings import Settings, merge, validate
from repertoire.learners.base import Learner, Schedule, learner_class
from repertoire.learners.fast_sac.settings import FastSACSettings
from repertoire.learners.presets import (
    AUTO_ON_IMAGES,
    PRESETS,
    auto_fast_sac,
    preset_settings,
    suits_off_policy,
)
from repertoire.learners.settings import LearnerSettings, PPOSettings
from repertoire.library.fitting import Spaces
from repertoire.library.library import Library
from repertoire.library.manifest import Manifest
from repertoire.methods.aids.state import AidSettings
from repertoire.methods.base import Method
from repertoire.tasks.adapter import Adapter, Sizes
from repertoire.tasks.protocol import RunSettings


@dataclass(frozen=True)
class Design:
    label: str
    method: type[Method]
    method_settings: Settings
    aids: AidSettings | None
    learner: type[Learner]
    learner_settings: LearnerSettings

    @property
    def schedule(self) -> Schedule:
        return self.method.schedule(self.method_settings)

    @property
    def columns(self) -> tuple[str, ...]:
        """The names of an iteration's statistics."""
        return *self.learner.columns, *self.method.columns, *(["redraws"] if self.aids else [])

    @property
    def diagnostics(self) -> tuple[str, ...]:
        return "episode_length", *self.learner.diagnostics

    def on_one_lane(self) -> "Design":
        return replace(self, learner_settings=self.learner_settings.on_one_lane())

    def all_method_settings(self, **options: Any) -> dict[str, Any]:
        """The method's own and its aids', side by side as a user gives them."""
        aids = self.aids.model_dump() if self.aids else {}
        return aids | self.method_settings.model_dump(**options)

    def new_manifest(self, sizes: Sizes) -> Manifest:
        settings = self.learner_settings
        return Manifest.new(settings.name, settings.network, sizes, self.learner.traits.squashed)

    def check_sizes(self, sizes: Sizes, subject: str) -> None:
        """Refuse actions or images that it cannot learn. `subject` says whose they are."""
        traits, settings = self.learner.traits, self.learner_settings
        if sizes.encoder and not (traits.images and self.method.takes_images):
            who = self.label if traits.images else settings.name
            raise InputError(f"{who} cannot use a convolutional encoder. Set encoder=flat.")
        if not (traits.discrete if sizes.choices else traits.continuous):
            needed = "Box" if sizes.choices else "Discrete or MultiDiscrete"
            raise InputError(f"{self.learner.__name__} needs {needed} actions; {subject}.")
        if sizes.choices and settings.hold > 1:
            raise InputError(f"learner.action_steps is for continuous actions; {subject}.")
        if sizes.choices and isinstance(settings, FastSACSettings) and settings.atoms:
            raise InputError(f"learner.atoms is for continuous actions; {subject}.")

    def check_unlabelled(self) -> None:
        if self.method.boundaries == "needed":
            able = [n for n in METHODS if method_class(Choice(n, n, {})).boundaries != "needed"]
            raise InputError(
                f"{self.label} must be told where tasks begin. These need not: {', '.join(able)}."
            )

    def check_tasks(self, tasks: list[str], library: Library | None) -> None:
        """Refuse tasks, or a library to start from, that the method cannot use."""
        try:
            if library and not self.method.starts_from_library:
                raise InputError("cannot start from a library, which holds only part of its state.")
            self.method.check(self.method_settings, tasks, library)
        except InputError as error:
            raise InputError(f"{self.label} {error}") from None


class Designer:
    """Settings apply in rising order: preset, benchmark, library, those given, method label."""

    def __init__(
        self,
        preset: str,
        settings: RunSettings,
        benchmark: Mapping[str, Any],
        library: Library | None,
        spaces: Callable[[], Spaces | Adapter],
        *,
        from_paper: bool = False,
        has_taught_task: Callable[[], bool] = lambda: False,
    ) -> None:
        """`spaces` are the first task's. Only `auto` asks, as finding out takes time."""
        if preset not in PRESETS:
            raise unknown("preset", preset, PRESETS)
        self._preset, self._settings, self._benchmark = preset, settings, benchmark
        self._inherited = library.manifest if library else None
        self._spaces, self._from_paper = spaces, from_paper
        self._has_taught_task = has_taught_task

    def design(self, choice: Choice) -> Design:
        method, learner = method_class(choice), self.learner_settings(choice)
        shared = merge(method.defaults(self._benchmark.get("method", {})), self._settings.method)
        keys = self.method_keys(choice)
        given = merge({k: v for k, v in shared.items() if k in keys}, _labelled(choice))
        for key in given.keys() - keys:
            if key in AidSettings.model_fields:
                raise InputError(f"method.{key} belongs to the aids. Add method.aids=true.")
            raise unknown("setting", f"method.{key}", sorted(f"method.{k}" for k in keys))

        def validated(model: type[Settings]) -> Any:
            return validate(
                model, {k: given[k] for k in given if k in model.model_fields}, "method."
            )

        aids = validated(AidSettings) if self._has_aids(choice) else None
        own = validated(method.Settings)
        design = Design(choice.label, method, own, aids, learner_class(learner.name), learner)
        if self._settings.boundaries == "hidden":
            design.check_unlabelled()
            return design.on_one_lane()
        return design

    def method_keys(self, choice: Choice) -> set[str]:
        """The settings that it takes under `method`."""
        aids = AidSettings.model_fields if self._has_aids(choice) else {}
        return {"aids", *method_class(choice).Settings.model_fields, *aids}

    def refuse_unused(self, choices: list[Choice]) -> None:
        """Every setting that was given under `method` must belong to one of `choices`."""
        known = {key for choice in choices for key in self.method_keys(choice)}
        for key in self._settings.method.keys() - known:
            problem = unknown("setting", f"method.{key}", sorted(f"method.{k}" for k in known))
            cure = " It comes with method.aids=true." * (key in AidSettings.model_fields)
            labels = ", ".join(choice.label for choice in choices)
            raise InputError(f"{problem} None of {labels} has it.{cure}")

    def learner_settings(self, choice: Choice) -> LearnerSettings:
        given = merge(self._settings.learner, choice.settings.get("learner", {}))
        benchmark, inherited = self._benchmark.get("learner", {}), self._inherited
        name = self.learner_name(choice)
        by_spaces = (self._preset, name) == ("auto", "ppo") and not self._from_paper
        is_free = by_spaces and not inherited
        is_fast = (self._preset, name) == ("auto", "fast-sac")
        layers = (
            preset_settings(self._preset, name, on_benchmark=self._from_paper),
            AUTO_ON_IMAGES if by_spaces and self._spaces().picture else {},
            self._auto_fast_sac(given) if is_fast else {},
            # With continuous actions it did harm.
            {"layer_norm": True} if is_free and self._spaces().actions.discrete else {},
            benchmark if benchmark.get("name", "ppo") == name else {},
            inherited.network if inherited else {},
            given,
            {"name": name},
        )
        settings = validate(learner_class(name).Settings, merge(*layers), "learner.")
        if inherited and (asked := settings.network) != inherited.network:
            raise InputError(f"The library's networks have {inherited.network}, not {asked}.")
        _require_pair(choice, name)
        return settings

    def learner_name(self, choice: Choice) -> str:
        settings = merge(self._settings.learner, choice.settings.get("learner", {}))
        given = settings.get("name")
        if isinstance(given, type):
            given = names.name_of(given)
        if not isinstance(given, str | None):
            raise unknown("learner", str(given), LEARNERS)
        if self._inherited is None:
            return given or self._usual_learner(method_class(choice), settings)
        name = self._inherited.learner
        if given not in (None, name):
            raise InputError(f"The library was trained with {name}, not {given}.")
        # A library never decides which code is imported.
        if given is None and name not in LEARNERS:
            raise InputError(f"The library has a learner of its own. Set learner.name={name}.")
        return name

    def _auto_fast_sac(self, given: Mapping[str, Any]) -> dict[str, Any]:
        # A library's record leaves out `atoms` if it has none.
        library = {"atoms": 0} | self._inherited.network if self._inherited else {}
        return auto_fast_sac(
            discrete=self._spaces().actions.discrete,
            taught=self._has_taught_task(),
            fixed={**library, **given},
        )

    def _usual_learner(self, method: type[Method], given: Mapping[str, Any]) -> str:
        if self._preset != "auto":
            return self._benchmark.get("learner", {}).get("name", "ppo")
        if not runs_on(method, "ppo"):
            return "fast-sac"
        if given.keys() & (PPOSettings.model_fields.keys() - FastSACSettings.model_fields.keys()):
            return "ppo"
        off_policy = runs_on(method, "fast-sac") and method.replay is Method.replay
        return "fast-sac" if off_policy and suits_off_policy(self._spaces()) else "ppo"

    def _has_aids(self, choice: Choice) -> bool:
        method = method_class(choice)
        asked = merge(self._settings.method, _labelled(choice)).get("aids")
        if asked is None or "aids" in method.Settings.model_fields:
            return method.takes_aids == "always"
        if not isinstance(asked, bool):
            raise InputError(f"method.aids is {asked!r:.80}: should be true or false.")
        if method.takes_aids == ("never" if asked else "always"):
            reason = "The aids do not suit" if asked else "The aids are part of"
            raise InputError(f"{reason} {choice.label}, so method.aids cannot be {asked!s:.5}.")
        return asked


def method_class(choice: Choice) -> type[Method]:
    return find("method", choice.method, METHODS, Method)


def runs_on(method: type[Method], learner: str) -> bool:
    """A method that names a built-in learner also runs on users' learners of the same kind."""
    kinds = {learner_class(name).traits.on_policy for name in method.learners if name in LEARNERS}
    return learner in method.learners or learner_class(learner).traits.on_policy in kinds


def _require_pair(choice: Choice, learner: str) -> None:
    method = method_class(choice)
    if not runs_on(method, learner):
        able = [name for name in METHODS if runs_on(find("method", name, METHODS, Method), learner)]
        raise InputError(f"{choice.label} does not run on {learner}. These do: {', '.join(able)}.")
    if method.replay is not Method.replay and not learner_class(learner).traits.on_policy:
        raise InputError(
            f"{choice.label} relies on `replay`, which {learner} would ignore. Declare "
            '`learners = ("ppo",)` in its class, and train it on an on-policy learner.'
        )


def _labelled(choice: Choice) -> dict[str, Any]:
    return choice.settings.get("method", {})
