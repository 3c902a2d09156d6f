"""The commands that answer a question about a curriculum."""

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


def retain(
    curriculum: CurriculumName,
    /,
    *,
    seeds: SeedList = "86",
    durations: str | None = None,
    pairs: bool = False,
    no_window: bool = False,
    preset: Preset = "tuned",
    out: Path | None = None,
    assignments: Assignments = None,
    jobs: Slots = None,
) -> None:
    """Find out whether retaining knowledge pays, or starting each task afresh.

    Args:
        durations: Budgets per task to compare, such as 5120,20480.
        pairs: Also train every two tasks together, and suggest an order.
        no_window: Train only itl and jtl.
        out: The output folder; by default runs/CURRICULUM-retain.
    """
    from repertoire.api import default_out
    from repertoire.core.arguments import parse_assignments, parse_values
    from repertoire.studies.retain.page import pair_lines, retain_rows
    from repertoire.studies.retain.study import retain
    from repertoire.tasks.curriculum_file import load_curriculum

    loaded = load_curriculum(curriculum)
    out = out or default_out(loaded, preset, "retain")
    study = retain(
        loaded,
        seeds,
        durations=parse_values(durations, "--durations") if durations else (),
        pairs=pairs,
        window=not no_window,
        preset=preset,
        out=out,
        settings=parse_assignments(assignments or ()),
        jobs=jobs,
    )
    output.table(retain_rows(study))
    if (proxy := study["instability_transfer"]) is not None:
        print(f"Specialists' error on other tasks, the second proxy for instability: {proxy:.3f}")
    agents = study["durations"][-1]["agents"].items()
    output.notes([*(f"{k}: {a['caveat']}" for k, a in agents if a["caveat"]), *study["warnings"]])
    if pairs:
        print(*pair_lines(study["pairs"]), sep="\n")
        if (ordered := out / "order.yaml").exists():
            print(f"As a curriculum: {ordered}")
    print(study["advice"], f"Report: {out / 'retain.html'}", sep="\n")


def transfer(
    curriculum: CurriculumName,
    /,
    *,
    seeds: SeedList = "86",
    library: list[Path] | None = None,
    start: str | None = None,
    preset: Preset = "tuned",
    out: Path | None = None,
    assignments: Assignments = None,
    jobs: Slots = None,
) -> None:
    """Measure how much each task helps each later one, and compare that with similarity.

    Args:
        library: Take source masks from here, not from an amsc run. May be repeated.
        start: How a target starts from a source: finetune or mixture.
        out: The output folder; by default runs/CURRICULUM-transfer.
    """
    from repertoire.api import default_out
    from repertoire.core.arguments import parse_assignments
    from repertoire.studies.transfer.page import transfer_lines, transfer_rows
    from repertoire.studies.transfer.study import transfer
    from repertoire.tasks.curriculum_file import load_curriculum

    loaded = load_curriculum(curriculum)
    out = out or default_out(loaded, preset, "transfer")
    study = transfer(
        loaded,
        seeds,
        libraries=library or (),
        start=start,
        preset=preset,
        out=out,
        settings=parse_assignments(assignments or ()),
        jobs=jobs,
    )
    output.table(transfer_rows(study))
    print(*transfer_lines(study), f"Report: {out / 'transfer.html'}", sep="\n")


def sweep(
    curriculum: CurriculumName,
    /,
    *,
    grid: list[str],
    method: MethodList = "amsc",
    seeds: SeedList = "86",
    preset: Preset = "tuned",
    out: Path | None = None,
    assignments: Assignments = None,
    jobs: Slots = None,
    no_reference: bool = False,
    ray: RayAddress = None,
) -> None:
    """Train every combination of some settings, methods and seeds, and plot the sensitivity.

    Args:
        grid: KEY=V1,V2,..., such as method.temperature=0.25,1,4. May be repeated.
        out: The output folder; by default runs/CURRICULUM-sweep.
        no_reference: Skip the from-scratch runs that forward transfer needs.
    """
    from repertoire.api import default_out
    from repertoire.core.arguments import parse_assignments, parse_grid
    from repertoire.studies.sweep.sensitivity import sweep_rows
    from repertoire.studies.sweep.study import sweep
    from repertoire.tasks.curriculum_file import load_curriculum

    loaded = load_curriculum(curriculum)
    out = out or default_out(loaded, preset, "sweep")
    study = sweep(
        loaded,
        parse_grid(grid),
        method,
        seeds,
        preset=preset,
        out=out,
        settings=parse_assignments(assignments or ()),
        jobs=jobs,
        reference=not no_reference,
        ray=ray,
    )
    output.table(sweep_rows(study))
    print(f"Report: {out / 'sweep.html'}")
