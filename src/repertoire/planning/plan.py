"""From what a user asked for to a list of jobs, with every setting resolved and checked."""

import dataclasses
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from repertoire.core import names
from repertoire.core.catalogue import METHODS, find
from repertoire.core.errors import InputError, unknown
from repertoire.core.fingerprints import fingerprints
from repertoire.core.settings import Settings, merge, validate
from repertoire.learners.settings import LEARNER_SETTINGS, PPO_PRESETS, LearnerSettings
from repertoire.library.library import Library
from repertoire.methods.base import Method
from repertoire.planning.arguments import (
    Choice,
    Methods,
    Seeds,
    parse_label,
    parse_methods,
    parse_seeds,
)
from repertoire.planning.checking import check_tasks
from repertoire.planning.provenance import (
    environment_sources,
    simulator_versions,
    software_versions,
)
from repertoire.runs.folder import RunFolder
from repertoire.runs.record import MethodRecord, Protocol, RunRecord, TaskRecord
from repertoire.tasks.curriculum import Curriculum
from repertoire.tasks.profile import CheckedTask
from repertoire.tasks.protocol import RunSettings
from repertoire.tasks.task import Task
from repertoire.training.job import Job


class Planner:
    """Settings apply in rising order: preset, benchmark, curriculum, command, method label."""

    def __init__(
        self,
        curriculum: Curriculum,
        preset: str = "tuned",
        settings: Mapping[str, Any] | None = None,
        library: str | os.PathLike[str] | None = None,
    ) -> None:
        if preset not in PPO_PRESETS:
            raise unknown("preset", preset, PPO_PRESETS)
        self.curriculum, self.preset = curriculum, preset
        self._overrides = merge(settings or {})
        self._defaults = dict(curriculum.defaults or {})
        given = merge(curriculum.settings, self._overrides)
        # A benchmark's learner and method settings are only defaults, for those they apply to.
        general: dict[str, Any] = self._defaults | {"learner": {}, "method": {}}
        self.settings = validate(RunSettings, merge(general, given))
        self.library = None if library is None else Library.open(library)
        self._checked: list[CheckedTask] | None = None
        self.notices: dict[str, None] = {}
        """In order, each once."""

    @property
    def checked(self) -> list[CheckedTask]:
        """The tasks, tried on first use so that a misspelt setting is reported without waiting."""
        if self._checked is None:
            self._checked = check_tasks(self._tasks(), self.settings, self.library)
            self.notices |= {notice: None for task in self._checked for notice in task.notices}
        return self._checked

    def jobs(self, methods: Methods, seeds: Seeds, out: Path, reference: bool = True) -> list[Job]:
        seeds = parse_seeds(seeds)
        choices = {choice.label: choice for choice in parse_methods(methods)}
        for choice in list(choices.values()) if reference else ():
            needed = self._reference(choice)
            choices.setdefault(needed.label, needed)
        known = {
            key for choice in choices.values() for key in method_class(choice).Settings.model_fields
        }
        for key in self.settings.method.keys() - known:
            problem = unknown("setting", f"method.{key}", sorted(f"method.{k}" for k in known))
            raise InputError(f"{problem} None of {', '.join(choices)} has it.")
        resolved = [(c, self._learner(c), self._method_settings(c)) for c in choices.values()]
        return [job for parts in resolved for job in self._jobs_of(*parts, seeds, out)]

    def _tasks(self) -> list[Task]:
        settings, curriculum = self.settings, self.curriculum
        tasks = curriculum.pick(map(str, settings.tasks)) if settings.tasks else curriculum.tasks
        overridden = "steps_per_task" in self._overrides
        return [
            dataclasses.replace(
                task,
                steps=settings.steps_per_task if overridden or not task.steps else task.steps,
                kwargs={**task.kwargs, **settings.env},
            )
            for task in tasks
        ]

    def _reference(self, choice: Choice) -> Choice:
        name = method_class(choice).reference(self._learner(choice).name)
        return choice.with_method(name, method_class(parse_label(name)).Settings.model_fields)

    def _learner(self, choice: Choice) -> LearnerSettings:
        given = merge(self.settings.learner, choice.settings.get("learner", {}))
        benchmark = self._defaults.get("learner", {})
        inherited = self.library.manifest if self.library else None
        name = given.get("name", inherited.learner if inherited else benchmark.get("name", "ppo"))
        if not isinstance(name, str) or name not in LEARNER_SETTINGS:
            raise unknown("learner", str(name), LEARNER_SETTINGS)
        if inherited and inherited.learner != name:
            raise InputError(f"The library was trained with {inherited.learner}, not {name}.")
        # Users' own tasks have defaults of their own, in place of `tuned`.
        preset = name == "ppo" and (bool(benchmark) or self.preset == "paper")
        layers = (
            PPO_PRESETS[self.preset] if preset else {},
            benchmark if benchmark.get("name", "ppo") == name else {},
            inherited.network if inherited else {},
        )
        learner = validate(LEARNER_SETTINGS[name], merge(*layers, given), "learner.")
        if inherited and (asked := learner.network) != inherited.network:
            raise InputError(f"The library's networks have {inherited.network}, not {asked}.")
        if name not in method_class(choice).learners:
            able = [n for n in METHODS if name in find("method", n, METHODS, Method).learners]
            raise InputError(f"{choice.label} does not run on {name}. These do: {', '.join(able)}.")
        return learner

    def _method_settings(self, choice: Choice) -> Settings:
        model = method_class(choice).Settings
        shared = merge(
            method_class(choice).defaults(self._defaults.get("method", {})), self.settings.method
        )
        own = {key: value for key, value in shared.items() if key in model.model_fields}
        return validate(model, merge(own, choice.settings.get("method", {})), "method.")

    def _jobs_of(
        self, choice: Choice, learner: LearnerSettings, own: Settings, seeds: list[int], out: Path
    ) -> list[Job]:
        cls = method_class(choice)
        sources = fingerprints(cls.code(own))
        tasks = self._fitted(learner, cls.schedule(own).labels)
        try:
            cls.check(own, [each.task.name for each in tasks], self.library)
        except InputError as error:
            raise InputError(f"{choice.label} {error}") from None
        name = choice.method if isinstance(choice.method, str) else names.name_of(cls)
        record = RunRecord(
            label=choice.label,
            seed=seeds[0],
            curriculum=self.curriculum.name,
            preset=self.preset,
            protocol=self._protocol(tasks),
            learner=learner.model_dump(mode="json"),
            method=MethodRecord(
                name=name, settings=names.describe(own.model_dump()), sources=sources
            ),
            reference=self._reference(choice).label,
            caveat=cls.caveat(learner.name),
            versions=software_versions(),
        )
        library = self.library.path.resolve() if self.library and self.library.path else None
        return [
            Job(
                RunFolder.of(out, choice.label, seed),
                record.model_copy(update={"seed": seed}, deep=True),
                *(tasks, learner, cls, own, library, self.curriculum.folder),
            )
            for seed in seeds
        ]

    def _fitted(self, learner: LearnerSettings, labels: bool) -> list[CheckedTask]:
        """The tasks with whole iterations for budgets, and with a label if one is wanted."""
        sizes, fitted = self.checked[0].adapter.sizes, []
        if learner.name == "sac" and sizes.choices:
            first = self.checked[0]
            raise InputError(
                f"SAC needs Box actions; {first.task.name!r} has {first.survey.spaces}."
            )
        if self.library and (labels or sizes.labels):
            raise InputError("A run with task labels in its input cannot start from a library.")
        sizes = dataclasses.replace(sizes, labels=len(self.checked) if labels else 0)
        for each in self.checked:
            asked, unit = each.task.steps or 0, learner.iteration_steps
            if (steps := -(-asked // unit) * unit) != asked:
                notice = (
                    f"{asked:,} steps are rounded up to {steps:,}, whole iterations of {unit:,}."
                )
                self.notices[notice] = None
            task = dataclasses.replace(each.task, steps=steps)
            adapter = dataclasses.replace(each.adapter, sizes=sizes)
            fitted.append(dataclasses.replace(each, task=task, adapter=adapter))
        return fitted

    def _protocol(self, tasks: Sequence[CheckedTask]) -> Protocol:
        settings, records = self.settings, []
        for task in (each.task for each in tasks):
            steps = task.steps or 0
            every = settings.eval_every or -(-steps // 10)
            definition = task.definition()
            records.append(
                TaskRecord(name=task.name, steps=steps, eval_every=every, definition=definition)
            )
        return Protocol(
            tasks=records,
            **settings.model_dump(include={"eval_episodes", "eval_earlier", "eval_max_steps"}),
            inputs=settings.model_dump(include={"observation_scale", "constant_input", "reserve"}),
            simulators=simulator_versions(tasks),
            sources=environment_sources(tasks),
            library=self.library.manifest.checksum if self.library else None,
        )


def method_class(choice: Choice) -> type[Method]:
    return find("method", choice.method, METHODS, Method)
