"""The verbs of the Python API. The command line is a thin layer over them."""

import contextlib
import dataclasses
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from repertoire.agent.design import method_class
from repertoire.analysis.schema import Summary
from repertoire.contract import check_contract
from repertoire.core import names
from repertoire.core.arguments import Methods, Seeds, parse_methods, split_list
from repertoire.core.catalogue import LEARNERS, METHODS
from repertoire.core.errors import InputError, Stopped, require_extra
from repertoire.core.outputs import check_outputs
from repertoire.core.settings import merge
from repertoire.events import Callback, listeners
from repertoire.launch.claims import lost_libraries, refuse_changes, state_of
from repertoire.launch.execute import execute
from repertoire.launch.history import build_notices
from repertoire.launch.worker import sharing_the_gpu
from repertoire.planning.plan import Planner
from repertoire.reports.outputs import REPORT
from repertoire.reports.writing import write_report
from repertoire.runs.folder import find_runs, safe_name
from repertoire.tasks.curriculum import Curriculum
from repertoire.tasks.curriculum_file import CurriculumSource, load_curriculum

Location = str | os.PathLike[str]


def default_out(curriculum: Curriculum, preset: str, purpose: str = "") -> Path:
    parts = curriculum.name, "" if preset == "tuned" else preset, purpose
    return Path("runs") / safe_name("-".join(filter(None, parts)))


def run(
    curriculum: CurriculumSource,
    method: Methods = "amsc",
    seeds: Seeds = 86,
    *,
    preset: str = "tuned",
    out: Location | None = None,
    settings: Mapping[str, Any] | None = None,
    jobs: int | None = None,
    reference: bool = True,
    library: Location | None = None,
    ray: str | None = None,
    tensorboard: bool = False,
    redo: str | Iterable[str] = (),
    dry_run: bool = False,
    debug: bool = False,
    progress: bool = True,
    callbacks: Iterable[Callback] = (),
) -> dict[str, Any]:
    """Train each method on each seed, write the report, and return the summary.

    Calling it again resumes, and trains only what is missing.

    Args:
        curriculum: A built-in name, a YAML file or a `Curriculum`.
        method: Labels such as "amsc,amsc@temperature=4", `module:Class` names, or classes.
        seeds: A seed, several, or text such as "86-92".
        preset: "tuned", "paper", or "auto" to choose the learner and its settings from the spaces.
        out: The output folder; by default `runs/<curriculum>`.
        settings: Such as `{"steps_per_task": 5120, "learner.epochs": 8}`.
        jobs: How many processes train at once; by default one per core.
        reference: Whether to train the from-scratch runs that forward transfer needs.
        library: An earlier library. Each run starts from a copy of it.
        ray: The address of a Ray cluster to train on, or "local" to start one.
        tensorboard: Whether to write TensorBoard event files too.
        redo: Labels of methods to retrain from the start.
        dry_run: Train nothing, and return the planned `jobs` and the `notices`.
        debug: Train in this process, without compilation.
        progress: Whether to show progress.
        callbacks: Functions to call, in this process, with each event of each run.

    Raises:
        InputError: Something given is wrong; nothing was trained.
        TrainingError: A run failed. The others finished, and the report lists it.
        Stopped: A signal arrived, and every run saved its state.
    """
    loaded, listening = load_curriculum(curriculum), listeners(callbacks)
    folder = default_out(loaded, preset) if out is None else Path(out)
    check_outputs(folder, REPORT)
    planner = Planner(loaded, preset, settings, library)
    planned = planner.jobs(method, seeds, folder, reference)
    if tensorboard:
        require_extra("tensorboard", "tensorboardX")
        planned = [dataclasses.replace(job, tensorboard=True) for job in planned]
    again = split_list(redo) if isinstance(redo, str) else list(redo)
    if dry_run:
        refuse_changes(planned, again)
        listed = [
            {"method": j.record.label, "seed": j.record.seed, "steps": j.steps}
            | {"state": state_of(j, again), "folder": str(j.folder.path)}
            for j in planned
        ]
        saved = *lost_libraries(planned, again), *build_notices(planned, again)
        return {"jobs": listed, "notices": [*planner.notices, *saved]}
    problem = execute(
        planned,
        planner.notices,
        slots=jobs,
        ray=ray,
        redo=again,
        debug=debug,
        quiet=not progress,
        callbacks=listening,
    )
    if problem is None:
        summary = report(folder)
        summary["notices"] += lost_libraries(planned, ())
        return dict(summary)
    if not isinstance(problem, Stopped) and find_runs(folder):
        with contextlib.suppress(OSError, InputError):
            report(folder)
    raise problem


def report(folder: Location, *, against: str | None = None, figures: str | None = None) -> Summary:
    """Write `summary.json` and `report.html` from finished or partial runs; return the summary."""
    return write_report([Path(folder)], against=against, figures=figures)[0]


@sharing_the_gpu()
def check(
    curriculum: CurriculumSource | None = None,
    method: Methods = "amsc",
    *,
    preset: str = "tuned",
    settings: Mapping[str, Any] | None = None,
    library: Location | None = None,
) -> dict[str, Any]:
    """Check everything that can be checked without training on the curriculum.

    A user's own method or learner also goes through the contract suite, as does any method if there
    is no curriculum. Returns the `tasks` (`name`, `spaces`, `steps`), any `notices`, and under
    `contract` the promises that were kept. Raises an `InputError` or, for a broken promise, a
    `TrainingError`.
    """
    result: dict[str, Any] = {"tasks": [], "notices": [], "contract": {}}
    if curriculum is not None:
        planner = Planner(load_curriculum(curriculum), preset, settings, library)
        result["tasks"] = [
            {"name": each.task.name, "spaces": each.survey.spaces, "steps": each.task.steps}
            for each in planner.jobs(method, 0, Path())[0].tasks
        ]
        result["notices"] = list(planner.notices)
    given = merge(settings or {})
    for choice in parse_methods(method):
        own = _own_learner(merge(given, choice.settings).get("learner", {}))
        if curriculum is None or choice.method not in METHODS or own:
            cls = method_class(choice)
            shared = given.get("method", {})
            if curriculum:
                shared = {
                    k: v for k, v in shared.items() if k in {"aids", *cls.Settings.model_fields}
                }
            subject = choice.label if isinstance(choice.method, str) else cls
            for learner in [own] if own else cls.learners:
                kept = list(check_contract(subject, learner, {"method": shared}))
                result["contract"][f"{choice.label} on {learner}"] = kept
    return result


def _own_learner(settings: Mapping[str, Any]) -> str | None:
    """The `module:Class` of the learner that `settings` name, unless it is built in."""
    name = settings.get("name", "ppo")
    name = names.name_of(name) if isinstance(name, type) else str(name)
    return None if name in LEARNERS else name
