"""Finding out whether carrying knowledge across a curriculum's tasks pays."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from repertoire.analysis.results import Results, load
from repertoire.analysis.statistics import mean_or_none
from repertoire.api import Location, default_out, report
from repertoire.core.arguments import Seeds, parse_seeds
from repertoire.core.errors import InputError
from repertoire.core.files import read_versioned_json, to_json
from repertoire.core.outputs import Output, check_outputs, has_keys, starts_with, write_outputs
from repertoire.core.settings import merge
from repertoire.evaluation.trials import evaluate
from repertoire.launch.execute import complete
from repertoire.library.library import Library
from repertoire.planning.plan import Planner
from repertoire.reports.outputs import PAGE, REPORT
from repertoire.studies.retain import summary as retain_summary
from repertoire.studies.retain.page import retain_page
from repertoire.studies.retain.schema import RetainStudy
from repertoire.tasks.curriculum import Curriculum
from repertoire.tasks.curriculum_file import CurriculumSource, curriculum_yaml, load_curriculum
from repertoire.training.job import Job

MAX_PAIRED_TASKS = 32
FILES = {
    "retain.json": Output("a study of retention", has_keys("advice", "durations")),
    "retain.html": PAGE,
}
# YAML folds a long name onto indented lines, and may quote it.
ORDER = {
    "order.yaml": Output(
        "a suggested order", starts_with(rb"""name:([^\n]|\n )*-ordered['"]?\r?\n""")
    )
}
_CROSS = Output("a table of evaluations", has_keys("library", "rows"))


def retain(
    curriculum: CurriculumSource,
    seeds: Seeds = 86,
    *,
    durations: Iterable[int | float | str] = (),
    pairs: bool = False,
    window: bool = True,
    preset: str = "tuned",
    out: Location | None = None,
    settings: Mapping[str, Any] | None = None,
    jobs: int | None = None,
    progress: bool = True,
) -> RetainStudy:
    """Train `itl`, `jtl` and `window`, and say whether retaining or starting afresh does better.

    `durations` are budgets per task to compare, in steps; by default the curriculum's own. With
    `pairs`, every two tasks are also trained together, and a task order is suggested. The other
    arguments are those of `run`. Returns the content of `retain.json`.
    """
    loaded, seeds = load_curriculum(curriculum), parse_seeds(seeds)
    folder = default_out(loaded, preset, "retain") if out is None else Path(out)
    labels = ["itl", "jtl", "window"][: 2 + window]
    check_outputs(folder, FILES | ORDER if pairs else FILES)
    budgets = [{"steps_per_task": steps} for steps in durations]
    # Forgetting plays no part here, and each duration has its own grid of evaluations.
    defaults = {"eval_earlier": "run_end"} | ({"eval_every": None} if budgets else {})
    plans: dict[int, list[Job]] = {}
    notices: dict[str, None] = {}
    for budget in budgets or [{}]:
        planner = Planner(loaded, preset, merge(defaults, settings or {}, budget))
        planned = planner.jobs(labels, seeds, folder)
        names = [each.task.name for each in planned[0].tasks]
        steps = planned[0].steps // len(names)
        check_outputs(folder / f"steps-{steps}", REPORT)
        plans[steps] = [job.only(names, folder / f"steps-{steps}") for job in planned]
        notices |= planner.notices
    if not 2 <= len(names) <= (MAX_PAIRED_TASKS if pairs else len(names)):
        raise InputError(
            f"retain needs two tasks or more, and at most {MAX_PAIRED_TASKS} for pairs."
        )
    longest = plans[max(plans)]
    together = _pairs(longest, folder / f"steps-{max(plans)}" / "pairs") if pairs else {}
    everything = [job for group in (*plans.values(), *together.values()) for job in group]
    complete(everything, notices, slots=jobs, quiet=not progress)

    measured = []
    for steps in sorted(plans):
        report(folder / f"steps-{steps}", against="itl")
        results = load(folder / f"steps-{steps}")
        measured.append(retain_summary.at_duration(results, labels, seeds))
    specialists = [job for job in longest if job.record.label == "itl"]
    study: RetainStudy = {
        "format": retain_summary.FORMAT,
        "curriculum": loaded.name,
        "tasks": names,
        "seeds": seeds,
        "advice": retain_summary.advice(measured[-1]),
        "warnings": retain_summary.warnings(measured, seeds),
        "instability_transfer": mean_or_none(_cross_error(job, results) for job in specialists),
        "durations": measured,
    }
    if pairs:
        outs = {pair: group[0].folder.path.parents[1] for pair, group in together.items()}
        study["pairs"] = found = retain_summary.pairwise(results, seeds, outs)
        if text := curriculum_yaml(loaded, found["order"]):
            write_outputs(folder, ORDER, {"order.yaml": text})
    write_outputs(folder, FILES, {"retain.json": to_json(study), "retain.html": retain_page(study)})
    return study


def _pairs(planned: Sequence[Job], out: Path) -> dict[tuple[int, int], list[Job]]:
    """`jtl` on every two tasks. The first gets no steps alone, so both are active throughout."""
    joint = [job for job in planned if job.record.label == "jtl"]
    found = {}
    for (i, first), (j, second) in itertools.combinations(enumerate(joint[0].tasks), 2):
        names = first.task.name, second.task.name
        found[i, j] = [job.only(names, out / f"pair-{i + 1}-{j + 1}") for job in joint]
        for job in found[i, j]:
            job.record.protocol.tasks[0].steps, job.record.protocol.eval_earlier = 0, "always"
    return found


def _cross_error(job: Job, results: Results) -> float | None:
    """The specialists' mean error on each other's tasks. It is slow to find, so it is kept."""
    path, library = job.folder.path / "cross.json", Library.open(job.folder.library)
    kept = read_versioned_json(path, 1) if path.exists() else {}
    if kept.get("library") != library.manifest.checksum:
        rows = evaluate(library, on=Curriculum([each.task for each in job.tasks]))
        kept = {"format": 1, "library": library.manifest.checksum, "rows": rows}
        _CROSS.write(path, to_json(kept))
    return mean_or_none(
        1 - retain_summary.score_of(results, row["task"], row["score"], row["return"])
        for row in kept["rows"]
        if row["policy"] != row["task"] and row["return"] is not None
    )
