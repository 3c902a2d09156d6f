"""Starting worker processes. It imports little, so one can start before its parent is ready."""

import contextlib
import multiprocessing
import signal
import subprocess
import sys
from collections.abc import Iterator

from repertoire.experiment.worker import STOP_SIGNALS, worker_environment

_spares: list["Spawned"] = []


class Spawned:
    """A worker that waits for a job on its `connection`."""

    def __init__(self) -> None:
        self.connection, theirs = multiprocessing.Pipe()
        # A new interpreter, since JAX does not survive a fork. Unlike multiprocessing's spawn, this
        # does not run the user's script again. Signals wait until the worker can handle them.
        command = [sys.executable, "-P", "-m", "repertoire.experiment.worker", str(theirs.fileno())]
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

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        self.connection.close()


def next_worker() -> Spawned:
    return _spares.pop() if _spares else Spawned()


@contextlib.contextmanager
def head_start() -> Iterator[None]:
    """Let the first worker do its imports while this process does its own, and plans."""
    _spares.append(Spawned())
    try:
        yield
    finally:
        while _spares:
            _spares.pop().close()
