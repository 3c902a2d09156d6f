"""What an `Agent` is made with: checked once, and kept in a form that can be saved."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from gymnasium import Space

from repertoire.agent.design import Design, Designer
from repertoire.core.arguments import Choice, parse_methods, parse_seeds
from repertoire.core.errors import InputError
from repertoire.core.settings import Count, Settings, merge, validate
from repertoire.library.fitting import Spaces
from repertoire.library.library import Library
from repertoire.methods.base import Method
from repertoire.tasks.actions import ActionLayout
from repertoire.tasks.images import Picture
from repertoire.tasks.observations import ObservationLayout
from repertoire.tasks.protocol import RunSettings
from repertoire.tasks.task import TaskFields

Layout = TypeVar("Layout")
_SETTINGS = {
    "steps_per_task",
    "eval_episodes",
    "eval_max_steps",
    "observation_scale",
    "least_deviation",
    "units",
    "constant_input",
    "encoder",
    "boundaries",
    "reserve",
    "learner",
    "method",
}
"""Those of a run that an agent has too. The rest are about environments and evaluation."""


class _Counted(Settings):
    task_count: Count | None


@dataclass(frozen=True)
class Options:
    spaces: Spaces
    design: Design
    settings: RunSettings
    seed: int
    task_count: int | None

    @classmethod
    def resolve(
        cls,
        observation_space: Space[Any],
        action_space: Space[Any],
        frames: int,
        method: str | type[Method],
        seed: int,
        preset: str,
        given: Mapping[str, Any] | None,
        library: Library | None,
        task_count: int | None,
    ) -> "Options":
        settings = validate(RunSettings, merge(given or {}))
        for key in sorted(settings.model_fields_set - _SETTINGS):
            raise InputError(f"{key} is a setting of `run`. An agent has no environments.")
        choices = parse_methods(method if isinstance(method, str) else [method])
        if len(choices) > 1:
            raise InputError(f"An agent has one method, and {method!r} names {len(choices)}.")
        convolves = bool(library.manifest.sizes.encoder) if library else settings.convolves(preset)
        layout, picture = observations_of(observation_space, frames, convolves)
        spaces = Spaces(layout, actions_of(action_space), picture)
        designer = Designer(preset, settings, {}, library, lambda: spaces)
        designer.refuse_unused(choices)
        design = designer.design(choices[0])
        if design.schedule.window != 1 or design.schedule.labels:
            raise InputError(
                f"{design.label} needs more than the current task's steps, which are all that an "
                "agent is given. Train it with repertoire.run."
            )
        if library and library.manifest.sizes.labels:
            raise InputError(f"An agent cannot start from {library.name}, which has task labels.")
        design.check_tasks([], library)
        task_count = validate(_Counted, {"task_count": task_count}).task_count
        return cls(spaces, design.on_one_lane(), settings, parse_seeds([seed])[0], task_count)

    @property
    def code(self) -> dict[str, type]:
        """The classes that must be defined before a saved agent's state can be read."""
        return {"method": self.design.method, "learner": self.design.learner}

    def saved(self) -> dict[str, Any]:
        design = self.design
        method = design.all_method_settings(mode="json", exclude_computed_fields=True)
        resolved = {
            "learner": design.learner_settings.model_dump(mode="json"),
            "method": {"aids": design.aids is not None} | method,
        }
        general = self.settings.model_dump(mode="json", include=_SETTINGS - resolved.keys())
        return {
            "spaces": list(self.spaces),
            "label": design.label,
            "settings": general | resolved,
            "seed": self.seed,
            "task_count": self.task_count,
        }

    @classmethod
    def restored(cls, saved: Mapping[str, Any], code: Mapping[str, type]) -> "Options":
        settings = validate(RunSettings, saved["settings"])
        choice, spaces = Choice(saved["label"], code["method"], {}), Spaces(*saved["spaces"])
        design = Designer("tuned", settings, {}, None, lambda: spaces).design(choice)
        return cls(spaces, design, settings, saved["seed"], saved["task_count"])


def observations_of(
    space: Space[Any], frames: int, convolves: bool
) -> tuple[ObservationLayout, Picture | None]:
    frames = validate(TaskFields, {"frames": frames}).frames
    layout = _layout("observation_space", space, lambda given: ObservationLayout.of(given, frames))
    return layout, Picture.find(layout, space) if convolves else None


def actions_of(space: Space[Any]) -> ActionLayout:
    return _layout("action_space", space, ActionLayout.of)


def _layout(argument: str, space: Space[Any], of: Callable[[Space[Any]], Layout]) -> Layout:
    if not isinstance(space, Space):
        raise InputError(f"{argument} should be a Gymnasium space, not {space!r:.80}.")
    try:
        return of(space)
    except InputError as error:
        raise InputError(f"Cannot use this {argument}: {error}.") from None
