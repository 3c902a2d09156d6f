"""Keeping two processes from changing the same files."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock, Timeout

from repertoire.core.errors import InputError


@contextlib.contextmanager
def locked(subject: Path, lock_file: Path, wait: float = 60) -> Iterator[None]:
    """Hold `lock_file`, which guards `subject`, waiting at most `wait` seconds for it.

    Where the file system has no `flock`, the file's existence is the lock. One that a killed
    process left on another machine must then be deleted by hand, so the message names it.
    """
    lock = FileLock(lock_file, timeout=wait)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(
            f"{subject} is in use by another process. If none is running, delete {lock_file}."
        ) from None
    except OSError as error:
        if error.filename:
            raise
        # The file opened, and locking it failed, as on NFS without its lock service.
        raise InputError(
            f"Cannot lock {lock_file}: {error.strerror}. Use a file system that has file locks."
        ) from None
    try:
        yield
    finally:
        lock.release()
