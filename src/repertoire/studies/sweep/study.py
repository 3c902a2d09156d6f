"""Training every combination of some settings."""

import itertools
import json
import math
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from repertoire.agent.design import method_class
from repertoire.api import Location, default_out, report
from repertoire.core.arguments import Choice, Methods, Seeds, parse_methods, parse_seeds
from repertoire.core.errors import InputError, Stopped, unknown
from repertoire.core.outputs import check_outputs
from repertoire.core.settings import merge
from repertoire.launch.execute import execute
from repertoire.methods.aids.state import AidSettings
from repertoire.planning.plan import Planner
from repertoire.reports.outputs import REPORT
from repertoire.runs.folder import find_runs, safe_name
from repertoire.studies.sweep import sensitivity
from repertoire.studies.sweep.sensitivity import Combination, SweepStudy
from repertoire.tasks.curriculum_file import CurriculumSource, load_curriculum
from repertoire.training.job import Job

MAX_RUNS = 2000


def sweep(
    curriculum: CurriculumSource,
    grid: Mapping[str, Iterable[object]],
    method: Methods = "amsc",
    seeds: Seeds = 86,
    *,
    preset: str = "tuned",
    out: Location | None = None,
    settings: Mapping[str, Any] | None = None,
    jobs: int | None = None,
    reference: bool = True,
    ray: str | None = None,
    progress: bool = True,
) -> SweepStudy:
    """Train each method on each seed at every combination of the values in `grid`.

    Learner and method settings become part of a method's label, so runs with the same learner
    share a reference. Any other setting changes the protocol, and gets a folder for each value.
    The other arguments are those of `run`. Returns the content of `sweep.json`.
    """
    loaded, seeds, choices = load_curriculum(curriculum), parse_seeds(seeds), parse_methods(method)
    folder = default_out(loaded, preset, "sweep") if out is None else Path(out)
    axes = {key: {_text(value): value for value in values} for key, values in grid.items()}
    runs = math.prod(map(len, axes.values())) * len(seeds) * len(choices)
    if not axes or not 1 <= runs <= MAX_RUNS:
        raise InputError(f"A sweep needs a --grid, and makes 1 to {MAX_RUNS:,} runs, not {runs:,}.")
    known = [f"method.{key}" for choice in choices for key in _method_keys(choice)]
    for key in axes:
        if key.startswith("method.") and not any(_applies(key, choice) for choice in choices):
            raise unknown("setting", key, known)

    check_outputs(folder, sensitivity.FILES)

    in_label = [key for key in axes if key.startswith(("learner.", "method."))]
    planned: list[Job] = []
    points: dict[tuple[Path, str], Combination] = {}
    notices: dict[str, None] = {}
    for outer in _combinations({key: axes[key] for key in axes if key not in in_label}):
        home = folder / safe_name("@".join(f"{key}={text}" for key, text in outer.items()))
        check_outputs(home, REPORT)
        varied = []
        for choice in choices:
            for inner in _combinations({k: axes[k] for k in in_label if _applies(k, choice)}):
                varied.append(choice.extended(f"{key}={text}" for key, text in inner.items()))
                points[home, varied[-1].label] = Combination(choice.label, outer | inner)
        values = {key: axes[key][text] for key, text in outer.items()}
        planner = Planner(loaded, preset, merge(settings or {}, values))
        found = planner.jobs(varied, seeds, home, reference)
        planned += (
            [job.only([t.task.name for t in job.tasks], home) for job in found] if outer else found
        )
        notices |= planner.notices

    problem = execute(planned, notices, slots=jobs, ray=ray, quiet=not progress)
    started = dict.fromkeys(home for home, _ in points if find_runs(home))
    if problem and (isinstance(problem, Stopped) or not started):
        raise problem
    methods = {home: report(home)["methods"] for home in started}
    results = [(p, methods.get(home, {}).get(label)) for (home, label), p in points.items()]
    study = sensitivity.write(folder, loaded.name, {k: list(v) for k, v in axes.items()}, results)
    if problem:
        raise problem
    return study


def _text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))


def _applies(key: str, choice: Choice) -> bool:
    group, name, *_ = key.split(".")
    return group != "method" or name in _method_keys(choice)


def _method_keys(choice: Choice) -> list[str]:
    cls = method_class(choice)
    labelled = choice.settings.get("method", {}).get("aids") is True
    aids = AidSettings.model_fields if labelled or cls.takes_aids == "always" else ()
    return [*cls.Settings.model_fields, *aids, *["aids"] * (cls.takes_aids == "optional")]


def _combinations(axes: Mapping[str, Iterable[str]]) -> list[dict[str, str]]:
    return [dict(zip(axes, texts, strict=True)) for texts in itertools.product(*axes.values())]
