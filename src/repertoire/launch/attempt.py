"""Training one job in this process, and saying how it ended."""

import contextlib
import errno
import traceback
from collections.abc import Sequence

from repertoire.core.errors import InputError, RepertoireError
from repertoire.core.locks import locked
from repertoire.events import Callback
from repertoire.launch.endings import Emit, Ended
from repertoire.runs.folder import RunFolder
from repertoire.training.hidden import Hidden
from repertoire.training.job import Job
from repertoire.training.loop import Lifelong
from repertoire.training.run import AbstractRun


def open_run(job: Job, listen: Callback = lambda event: None) -> AbstractRun:
    return (Hidden if job.record.protocol.boundaries == "hidden" else Lifelong)(job, listen)


def attempt(job: Job, emit: Emit, stops: Sequence[int]) -> Ended:
    """Train until done, or until a signal's number appears in `stops`."""
    try:
        # The parent holds the claim. This lock waits for a killed parent's worker to go.
        with locked(job.folder.path, job.folder.path / ".writer"):
            try:
                finished = open_run(job, emit).run(lambda: bool(stops))
            except Exception as error:
                message = _message(error)
                record_failure(job.folder, message)
                return Ended(message, bad_input=isinstance(error, InputError))
    except InputError as error:
        return Ended(str(error), bad_input=True)
    except OSError as error:
        return Ended(_message(error))
    return Ended(signal=None if finished else stops[0])


def _message(error: BaseException) -> str:
    """With a traceback where the fault is in code."""
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return (
            f"The disk is full: {error}. The last checkpoint is intact, so free some space and "
            "repeat the command."
        )
    if not isinstance(error, RepertoireError):
        return f"{type(error).__name__}: {error}\n{''.join(traceback.format_exception(error))}"
    cause = traceback.format_exception(error.__cause__) if error.__cause__ else []
    return f"{error}\n{''.join(cause)}".strip()


def record_failure(folder: RunFolder, message: str) -> None:
    # With the disk full this fails too, and the first error is the one to show.
    with contextlib.suppress(OSError, InputError):
        record = folder.record()
        record.outcome.status, record.outcome.error = "failed", message.splitlines()[0]
        folder.write_record(record)
