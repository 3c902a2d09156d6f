"""Starting worker processes. It imports little, so one can start before its parent is ready."""

import contextlib
import multiprocessing
import os
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from repertoire.launch.worker import STOP_SIGNALS, worker_environment

_spares: list["Worker"] = []


class Worker:
    """A process that waits for a job."""

    def __init__(self) -> None:
        self.connection, theirs = multiprocessing.Pipe()
        # A new interpreter, since JAX does not survive a fork. Unlike multiprocessing's spawn, this
        # does not run the user's script again. Signals wait until the worker can handle them.
        command = [sys.executable, "-P", "-m", "repertoire.launch.worker", str(theirs.fileno())]
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
        try:
            self.process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                env=worker_environment(),
                pass_fds=[theirs.fileno()],
            )
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            theirs.close()

    def send(self, message: Any) -> None:
        # A dead worker is noticed when reading from it.
        with contextlib.suppress(OSError):
            self.connection.send(message)

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        self.connection.close()


def next_worker() -> Worker:
    return _spares.pop() if _spares else Worker()


def share_cores(pids: Sequence[int]) -> None:
    """Give each process a core of its own if there is one each, and otherwise all of them.

    XLA passes a worker's work from thread to thread, and threads that wander lose their caches.
    With cores to spare, choosing for the system could put two commands' workers on the same one.
    """
    if sys.platform != "linux":
        return
    cores = sorted(os.sched_getaffinity(0))
    for number, pid in enumerate(pids):
        allowed = [cores[number]] if len(pids) == len(cores) else cores
        # A process or a thread may end at any moment.
        with contextlib.suppress(OSError):
            for thread in Path(f"/proc/{pid}/task").iterdir():
                os.sched_setaffinity(int(thread.name), allowed)


@contextlib.contextmanager
def head_start() -> Iterator[None]:
    """Let the first worker do its imports while this process does its own, and plans."""
    _spares.append(Worker())
    try:
        yield
    finally:
        while _spares:
            _spares.pop().close()
