"""What a run's folder may hold before training starts in it, and clearing it for a new start."""

from pathlib import Path

from repertoire.core.checkpoint import Checkpoint
from repertoire.core.errors import InputError
from repertoire.core.files import remove_if_empty
from repertoire.core.store import Store, is_stored
from repertoire.library.library import Library
from repertoire.library.manifest import NAME, Manifest
from repertoire.runs.folder import RunFolder
from repertoire.runs.tables import TABLE, has_rows
from repertoire.training.job import Job


def refuse_unaccounted(job: Job) -> None:
    """Refuse to train in a folder that holds what the job cannot account for."""
    folder = job.folder
    if job.library == folder.library.resolve():
        raise InputError(
            f"{job.library} is where this run would write its own library, so it cannot start "
            "from it. Use another --out, or move the library."
        )
    if not folder.started and (found := _more_than_a_start(job)):
        raise InputError(
            f"{folder.path} has no run.json to account for {found.relative_to(folder.path)}, so "
            "it is left alone. Move it, restore its run.json, or use another --out."
        )
    restarts = (folder.library / NAME).exists() and not Checkpoint(folder.checkpoint).exists
    if restarts and not Manifest.read(folder.library).growing:
        raise InputError(
            f"{folder.library} is a finished library in an unfinished run's folder, so it is "
            "left alone. Move it, or use another --out."
        )


def _more_than_a_start(job: Job) -> Path | None:
    """Something that neither a start nor a `--redo` leaves behind when it is killed."""
    folder = job.folder
    if Checkpoint(folder.checkpoint).exists:
        return folder.checkpoint
    if (folder.library / NAME).exists() and not _only_inherits(job):
        return folder.library
    inside = [*folder.library.glob("*"), *folder.checkpoint.glob("*")]
    # `--redo` spares the user's files, and in the first release it left the tables as well.
    was_claimed = folder.claim.exists()
    for path in inside:
        if not (was_claimed or is_stored(path) or path == folder.library / NAME):
            return path
    was_emptied = was_claimed and not any(map(is_stored, inside))
    for path in folder.tables:
        if not TABLE.may_replace(path) or (has_rows(path) and not was_emptied):
            return path
    return None


def _only_inherits(job: Job) -> bool:
    try:
        found = Manifest.read(job.folder.library)
    except InputError:
        return False
    inherited = Manifest.read(job.library).tasks if job.library else []
    return found.growing and found.tasks == inherited


def begin(job: Job) -> Library | None:
    """Clear what an earlier attempt left. Returns a copy of the library to start from, if any."""
    refuse_unaccounted(job)
    source = Library.open(job.library) if job.library else None
    if source and source.manifest.checksum != job.record.protocol.library:
        raise InputError(
            f"{job.library} has changed since this run was planned. If it is still training, "
            "wait for it or start from a copy."
        )
    _clear(job.folder)
    return source.copy_to(job.folder.library) if source else None


def erase(job: Job) -> None:
    """Delete an earlier run, and none of the user's files beside it.

    In this order, an interruption never leaves old state under new settings, a half-deleted run
    that says it has finished, or files that no `run.json` accounts for.
    """
    folder, record = job.folder, job.record.model_copy(deep=True)
    (folder.library / NAME).unlink(missing_ok=True)
    Checkpoint(folder.checkpoint).discard()
    record.outcome.status = "stopped"
    folder.write_record(record)
    _clear(folder)
    (folder.path / "run.json").unlink()


def _clear(folder: RunFolder) -> None:
    for path in filter(TABLE.may_replace, folder.tables):
        path.unlink(missing_ok=True)
    (folder.library / NAME).unlink(missing_ok=True)
    Store(folder.library).clear()
    for path in folder.tensorboard.glob("events.out.tfevents.*"):
        path.unlink()
    remove_if_empty(folder.tensorboard)
