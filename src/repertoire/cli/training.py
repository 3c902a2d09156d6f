"""The commands that plan, train and report."""

import contextlib
from pathlib import Path

from repertoire.cli import output
from repertoire.cli.options import (
    Assignments,
    CurriculumName,
    MethodList,
    Preset,
    RayAddress,
    SeedList,
    Slots,
)


def run(
    curriculum: CurriculumName,
    /,
    *,
    method: MethodList = "amsc",
    seeds: SeedList = "86",
    preset: Preset = "tuned",
    out: Path | None = None,
    assignments: Assignments = None,
    jobs: Slots = None,
    no_reference: bool = False,
    library: Path | None = None,
    ray: RayAddress = None,
    tensorboard: bool = False,
    dry_run: bool = False,
    redo: str | None = None,
    debug: bool = False,
) -> None:
    """Train methods on a curriculum. Repeating the command resumes it.

    Args:
        out: The output folder; by default runs/CURRICULUM.
        no_reference: Skip the from-scratch runs that forward transfer needs.
        library: Start from a copy of this library.
        tensorboard: Also write live curves as TensorBoard event files.
        dry_run: List the jobs, and train nothing.
        redo: Retrain this method from the start.
        debug: Train in one process, without compilation.
    """
    from repertoire.launch.spawning import head_start

    with contextlib.nullcontext() if dry_run or debug or ray else head_start():
        from repertoire import api
        from repertoire.core.arguments import parse_assignments
        from repertoire.tasks.curriculum_file import load_curriculum

        loaded = load_curriculum(curriculum)
        out = out or api.default_out(loaded, preset)
        result = api.run(
            loaded,
            method,
            seeds,
            preset=preset,
            out=out,
            settings=parse_assignments(assignments or ()),
            jobs=jobs,
            reference=not no_reference,
            library=library,
            ray=ray,
            tensorboard=tensorboard,
            redo=redo or (),
            dry_run=dry_run,
            debug=debug,
        )
    if dry_run:
        rows = [(j["method"], str(j["seed"]), j["steps"], j["state"]) for j in result["jobs"]]
        output.table([("Method", "Seed", "Steps", "State"), *rows])
        output.notes(result["notices"])
    else:
        output.summary(result)
        output.report_path(out)


def check(
    curriculum: CurriculumName | None = None,
    /,
    *,
    method: MethodList = "amsc",
    preset: Preset = "tuned",
    assignments: Assignments = None,
    library: Path | None = None,
) -> None:
    """Check a curriculum and its settings, without training on it.

    A method given as module:Class is also put through the contract suite, as is any method when
    there is no curriculum.

    Args:
        library: Check that the tasks fit this library.
    """
    from repertoire import api
    from repertoire.core.arguments import parse_assignments

    settings = parse_assignments(assignments or ())
    result = api.check(curriculum, method, preset=preset, settings=settings, library=library)
    if rows := [(task["name"], task["steps"], task["spaces"]) for task in result["tasks"]]:
        output.table([("Task", "Steps", "Spaces"), *rows])
    for subject, promises in result["contract"].items():
        print(f"{subject}: {', '.join(promises)}")
    output.notes(result["notices"])
    print("Ready to run.")


def report(
    folders: list[Path],
    /,
    *,
    out: Path | None = None,
    against: str | None = None,
    figures: str | None = None,
) -> None:
    """Write summary.json and report.html from finished or partial runs.

    Args:
        folders: Output folders of `repertoire run`.
        out: Where the report goes; by default the folder, or here if there are several.
        against: The method that the paired tests compare with.
        figures: Also write the figures as files: svg or pdf.
    """
    from repertoire.reports.writing import write_report

    out = out or (folders[0] if len(folders) == 1 else Path())
    for folder, summary in zip(folders, write_report(folders, out, against, figures), strict=True):
        if len(folders) > 1:
            print(f"\n{folder}")
        output.summary(summary)
    output.report_path(out)


def list_names() -> None:
    """List the curricula, methods, learners and embeddings."""
    from repertoire.core.catalogue import EMBEDDINGS, GROUPS, LEARNERS, METHODS
    from repertoire.tasks.benchmarks import BENCHMARKS

    sections = {
        "Curricula": {name: each.summary for name, each in BENCHMARKS.items()},
        "Methods": {name: each.summary for name, each in METHODS.items()},
        "Groups of methods": {
            name: f"{len(rows)} rows of the paper" for name, rows in GROUPS.items()
        },
        "Learners": {name: each.summary for name, each in LEARNERS.items()},
        "Embeddings": {name: each.summary for name, each in EMBEDDINGS.items()},
    }
    for title, lines in sections.items():
        print(title)
        output.table((f"  {name}", text) for name, text in lines.items())
