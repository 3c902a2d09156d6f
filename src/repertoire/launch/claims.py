"""Deciding what an output folder still needs, and keeping other processes out of it."""

import contextlib
import resource
import shlex
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from safetensors import SafetensorError

from repertoire.core.errors import InputError, unknown
from repertoire.core.locks import locked
from repertoire.core.store import Store
from repertoire.launch.rescoring import changes_to_training
from repertoire.library.manifest import Manifest
from repertoire.runs.folder import RunFolder
from repertoire.training.job import Job
from repertoire.training.start import erase, refuse_unaccounted

_APPENDED = " To add tasks to a library without retraining, use `repertoire learn`."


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
    deleted = {folder.library.resolve() for folder in redone if folder.started}
    planned = {job.folder: job for job in jobs}
    for job in {job.folder.path.parent: job for job in jobs}.values():
        label = job.record.label
        if job.library in deleted:
            raise InputError(f"--redo {label} would delete {job.library}, which it starts from.")
        for path in sorted(job.folder.path.parent.glob("seed-*/run.json")):
            if (folder := RunFolder(path.parent)) in redone:
                continue
            if changes := changes_to_training(folder.record(), planned.get(folder, job)):
                more = f" and {len(changes) - 5} more" if len(changes) > 5 else ""
                appended = _has_more_tasks(job, folder)
                raise InputError(
                    f"{folder.path} was trained differently. Changed: {'; '.join(changes[:5])}"
                    f"{more}. Use another --out, or retrain all its seeds with "
                    f"--redo {shlex.quote(label)}.{_APPENDED * appended}"
                )
    for job in jobs:
        if state_of(job, redo) in ("new", "resume"):
            refuse_unaccounted(job)


def _has_more_tasks(job: Job, folder: RunFolder) -> bool:
    asked, saved = ({task.name for task in r.protocol.tasks} for r in (job.record, folder.record()))
    return asked > saved


def lost_libraries(jobs: Sequence[Job], redo: Collection[str]) -> Iterator[str]:
    """A notice for each finished run whose policies are no longer there."""
    for job in jobs:
        if state_of(job, redo) == "finished" and not _is_whole(job.folder.library):
            yield (
                f"{job.name} has finished, but its library {job.folder.library} is gone or "
                f"damaged. Its results stand; --redo {shlex.quote(job.record.label)} trains it "
                "again."
            )


def _is_whole(library: Path) -> bool:
    # Checksums are left to `Library.open`, because a sweep may repeat thousands of runs.
    try:
        Store(library).reachable(Manifest.read(library).files)
    except (InputError, OSError, SafetensorError):
        return False
    return True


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
                    locks.enter_context(locked(job.folder.path, job.folder.claim, wait=0))
                except OSError as error:
                    raise InputError(
                        f"Cannot write to {job.folder.path}: {error.strerror}."
                    ) from None
        for job in jobs:
            if state_of(job, redo) == "redo":
                erase(job)
        yield [job for job in jobs if state_of(job, redo) != "finished"]
