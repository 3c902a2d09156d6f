"""What a command takes over from the runs that its folders already hold."""

from collections.abc import Collection, Sequence

from repertoire.launch.claims import state_of
from repertoire.launch.rescoring import stale_tasks
from repertoire.training.job import Job


def build_notices(jobs: Sequence[Job], redo: Collection[str]) -> list[str]:
    """A notice for each other build of Repertoire that trained one of these runs."""
    notices = {}
    for job in (job for job in jobs if state_of(job, redo) in ("resume", "finished")):
        saved, ours = job.folder.record(), job.record.build
        weak = "" if saved.former else "That release could miss a change in your data. "
        if saved.build != ours:
            notices[saved.build] = (
                f"Some of these runs were trained by Repertoire {saved.build}, and this is {ours}. "
                f"{weak}Their results are kept; --redo trains a method again."
            )
    return list(notices.values())


def carry_over(jobs: Sequence[Job]) -> None:
    """Resuming replaces a run's record, which must still say how its earlier part came about."""
    for job in jobs:
        if job.folder.started:
            saved, record = job.folder.record(), job.record
            record.earlier_builds = sorted({*saved.earlier_builds, saved.build} - {record.build})
            record.stale_scores = stale_tasks(saved, record)
