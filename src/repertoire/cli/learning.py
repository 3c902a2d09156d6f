"""The command that grows a library."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from repertoire.cli import output
from repertoire.cli.options import Assignments, CurriculumName


def learn(
    curriculum: CurriculumName,
    /,
    *,
    library: Path,
    seed: int = 86,
    until: float | None = None,
    parent: Annotated[str | None, Parameter(name="--from")] = None,
    task: str | None = None,
    more: int | None = None,
    assignments: Assignments = None,
) -> None:
    """Add a curriculum's tasks to a library, each starting from what the library knows.

    Tasks that it has are skipped, so append to your file and repeat the command. That also resumes.

    Args:
        library: Its folder, which is made if it is missing.
        seed: Fixes all randomness.
        until: Stop training each task once validation confirms this score.
        parent: Start from this task's policy, in place of holding trials.
        task: Learn only this task.
        more: Train --task for so many further steps, and keep the better policy.
    """
    from repertoire.launch.spawning import head_start

    with head_start():
        from repertoire.core.arguments import parse_assignments
        from repertoire.learning.learn import learn

        settings = parse_assignments(assignments or ())
        results = learn(
            curriculum,
            library,
            seed,
            until=until,
            parent=parent,
            task=task,
            more=more,
            settings=settings,
        )
    if not results:
        print(f"{library} already has every task.")
        return
    rows = [
        (
            row["task"],
            ", ".join(row["started_from"]) or "afresh",
            row["return_before"],
            row["return_after"],
            row["score"],
            row["steps"],
            round(row["seconds"]),
        )
        for row in results
    ]
    header = "Task", "Started from", "Return before", "Return after", "Score", "Steps", "Seconds"
    output.table([header, *rows])
    output.notes(text for row in results for text in row["advice"])
    print(f"Library: {library}")
