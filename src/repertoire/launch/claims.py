"""Deciding what an output folder still needs, and keeping other processes out of it."""

import contextlib
import resource
import shlex
import shutil
from collections.abc import Collection, Iterator, Sequence

from filelock import FileLock, Timeout

from repertoire.core.errors import InputError, unknown
from repertoire.runs.folder import RunFolder
from repertoire.training.job import Job

_CLAIM = ".claim"


def state_of(job: Job, redo: Collection[str]) -> str:
    if not job.folder.started:
        return "new"
    if job.record.label in redo:
        return "redo"
    return "finished" if job.folder.record().outcome.status == "finished" else "resume"


def refuse_changes(jobs: Sequence[Job], redo: Collection[str]) -> None:
    """Every seed in a method's folder must have the settings that are asked for now."""
    labels = [job.record.label for job in jobs]
    for label in redo:
        if label not in labels:
            raise unknown("method to redo", label, labels)
    redone = {job.folder for job in jobs if job.record.label in redo}
    planned = {job.folder: job for job in jobs}
    for job in {job.folder.path.parent: job for job in jobs}.values():
        label = job.record.label
        if job.library and any(job.library.is_relative_to(f.path.resolve()) for f in redone):
            raise InputError(f"--redo {label} would delete {job.library}, which it starts from.")
        for path in sorted(job.folder.path.parent.glob("seed-*/run.json")):
            if (folder := RunFolder(path.parent)) in redone:
                continue
            if changes := folder.record().differences(planned.get(folder, job).record):
                more = f" and {len(changes) - 5} more" if len(changes) > 5 else ""
                raise InputError(
                    f"{folder.path} was trained differently. Changed: {'; '.join(changes[:5])}"
                    f"{more}. Use another --out, or retrain all its seeds with "
                    f"--redo {shlex.quote(label)}."
                )


@contextlib.contextmanager
def claim(jobs: Sequence[Job], redo: Collection[str]) -> Iterator[list[Job]]:
    """Lock the unfinished jobs' folders, all or none, and give those jobs."""
    # Each lock is an open file, and the usual soft limit is about a thousand.
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < (needed := len(jobs) + 200):
        resource.setrlimit(
            resource.RLIMIT_NOFILE, (needed if hard < 0 else min(needed, hard), hard)
        )
    with contextlib.ExitStack() as locks:
        for job in jobs:
            if state_of(job, redo) != "finished":
                try:
                    job.folder.path.mkdir(parents=True, exist_ok=True)
                    locks.enter_context(FileLock(job.folder.path / _CLAIM, timeout=0))
                except Timeout:
                    raise InputError(f"{job.folder.path} is in use by another process.") from None
                except OSError as error:
                    raise InputError(
                        f"Cannot write to {job.folder.path}: {error.strerror}."
                    ) from None
        for job in jobs:
            if job.record.label in redo:
                _empty(job.folder)
        yield [job for job in jobs if state_of(job, redo) != "finished"]


def _empty(folder: RunFolder) -> None:
    # The checkpoint goes first, so that an interruption cannot leave old state under new settings.
    for name in ("checkpoint/checkpoint.json", "run.json"):
        (folder.path / name).unlink(missing_ok=True)
    for name in ("checkpoint", "library", "tensorboard"):
        shutil.rmtree(folder.path / name, ignore_errors=True)
