"""The commands that read and change a library."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from repertoire.cli import output
from repertoire.core.errors import InputError

Sample = Annotated[
    bool | None,
    Parameter(negative="--greedy", help="Draw discrete actions; by default as it was stored."),
]


def evaluate(
    library: Path,
    /,
    *,
    task: str | None = None,
    on: str | None = None,
    episodes: int | None = None,
    gif: Path | None = None,
    sample: Sample = None,
    unlabelled: bool = False,
) -> None:
    """Score stored policies. This imports the modules that their tasks name.

    Args:
        library: A library folder, such as runs/ct8/amsc/seed-86/library.
        task: Only this task's policy.
        on: Score each policy on every task of this curriculum, in place of its own.
        episodes: How many episodes; by default as in the run.
        gif: Film the policy into this file.
        unlabelled: Score the selector, which is not told the task, and show what it named.
    """
    from repertoire.evaluation.film import FILM, record_gif
    from repertoire.evaluation.trials import evaluate
    from repertoire.evaluation.unlabelled import evaluate_unlabelled
    from repertoire.library.library import Library

    opened = Library.open(library)
    if unlabelled:
        if gif or sample is not None:
            raise InputError("--unlabelled goes with neither --gif, --sample nor --greedy.")
        _show_confusion(opened.tasks, evaluate_unlabelled(opened, task, on=on, episodes=episodes))
        return
    if gif and (on or (task is None and len(opened.tasks) != 1)):
        raise InputError("--gif films one policy in its own task: give --task, and no --on.")
    if gif:
        FILM.check(gif)
    results = evaluate(opened, task, on=on, episodes=episodes, sample=sample)
    columns = ["policy", "task", "score", "return"][0 if on else 1 :]
    output.table([[c.title() for c in columns], *([row[c] for c in columns] for row in results)])
    output.notes(row["notice"] for row in results)
    if gif:
        record_gif(opened, task or opened.tasks[0], gif, sample)
        print(f"Wrote {gif}")


def _show_confusion(stored: list[str], results: Sequence[Mapping[str, Any]]) -> None:
    rows = []
    for row in results:
        counts = [row["named"].get(name, 0) for name in [*stored, None]]
        rows.append([row["task"], row["score"], row["return"], *counts])
    output.table([["Task", "Score", "Return", *stored, "Nothing fits"], *rows])
    print("Each count is of the episodes in which the selector had named that task by step 30.")


def show(library: Path, /) -> None:
    """List a library's tasks, and the priors that each reused."""
    from repertoire.library.library import Library

    opened = Library.open(library)
    manifest = opened.manifest
    print(
        f"{len(opened.tasks)} tasks learned with {manifest.learner.upper()}; format "
        f"{manifest.format}; {opened.size() / 1024:,.0f} KiB; checksums match"
    )
    rows = [
        (
            *(entry.name, entry.method, entry.score, entry.mean_return),
            f"{opened.size(entry.name) / 1024:.1f}",
            ", ".join(f"{name} {weight:.2f}" for name, weight in entry.priors.items()) or None,
        )
        for entry in manifest.tasks
    ]
    output.table([("Task", "Method", "Score", "Return", "KiB", "Priors"), *rows])


def compress(library: Path, /, *, out: Path, threshold: float = 0.5) -> None:
    """Copy a mask library at two bits a score. Every task acts exactly as before.

    Args:
        out: A new folder.
        threshold: Scores within this many times their layer's root mean square blend as zero.
    """
    from repertoire.library.library import Library

    opened = Library.open(library)
    packed = opened.compress(out, threshold)
    print(f"Wrote {out}: {packed.size() / 1024:,.0f} KiB, from {opened.size() / 1024:,.0f} KiB")


def export(
    library: Path, /, *, task: str, out: Path, sample: Sample = None, flag: bool = False
) -> None:
    """Write one task's policy as an ONNX model, from observations to actions.

    Args:
        task: The task's name.
        out: The file to write, such as policy.onnx.
        flag: Add a second output, `valid`, which is false for a bad observation.
    """
    from repertoire.library.library import Library

    Library.open(library).export(task, out, sample=sample, flag=flag)
    print(f"Wrote {out}")


def calibrate(library: Path, /, *, on: str | None = None) -> None:
    """Play each task, and store what the selector needs. No policy changes.

    Args:
        on: A curriculum with any tasks that the library cannot build itself.
    """
    from repertoire.learning.calibration import calibrate

    print(f"Calibrated {len(calibrate(library, on=on).tasks)} tasks")


def consolidate(
    library: Path,
    /,
    *,
    out: Path,
    tolerance: float = 0.02,
    episodes: int = 20,
    on: str | None = None,
) -> None:
    """Copy a library, letting tasks share a policy wherever it does as well as their own.

    Args:
        out: A new folder.
        tolerance: The score that a task may lose.
        episodes: In each comparison.
        on: A curriculum with any tasks that the library cannot build itself.
    """
    from repertoire.learning.consolidation import consolidate

    copy, policies = consolidate(library, out, tolerance=tolerance, episodes=episodes, on=on)
    rows = [(task, source, copy.entry(task).score) for task, source in policies.items()]
    output.table([("Task", "Policy", "Score"), *rows])
    print(f"Wrote {out}: {len(set(policies.values()))} policies for {len(policies)} tasks")


def remove(library: Path, /, *, task: str) -> None:
    """Drop a task, so that a run with --library can learn it again.

    Args:
        task: The task's name.
    """
    from repertoire.library.library import Library

    Library.open(library).remove(task)
    print(f"Removed {task}")


def perturb(
    library: Path, /, *, fraction: list[float] | None = None, scale: list[float] | None = None
) -> None:
    """Add noise to the lowest, random or highest scores of each mask, and measure what changes.

    Args:
        fraction: The share of scores to perturb; by default 0.1, 0.25 and 0.5. May be repeated.
        scale: The noise, in root mean squares; by default six from 0.01 to 1. May be repeated.
    """
    from repertoire.studies.perturb import perturb

    given = {"fractions": fraction, "scales": scale}
    rows = perturb(library, **{key: values for key, values in given.items() if values})
    output.table([[key.title() for key in rows[0]], *(list(row.values()) for row in rows)])
