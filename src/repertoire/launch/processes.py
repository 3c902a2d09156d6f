"""Running jobs in local processes, one single-threaded process each."""

import contextlib
import multiprocessing.connection
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import cloudpickle

from repertoire.core.errors import InputError
from repertoire.launch.attempt import record_failure
from repertoire.launch.endings import Ended, Message
from repertoire.launch.spawning import Worker, next_worker, share_cores
from repertoire.launch.worker import STOP_SIGNALS
from repertoire.training.job import Job

Listener = Callable[[Job, Message], None]


def pack(job: Job) -> bytes:
    """The job for another process. Lambdas and a script's own classes travel by value."""
    try:
        return cloudpickle.dumps(job)
    except Exception as error:
        raise InputError(
            f"The tasks or method cannot be sent to a worker process: {error}. Build open files, "
            "sockets and the like inside the environment, or use --debug."
        ) from None


@contextlib.contextmanager
def catching_stops() -> Iterator[list[int]]:
    """Collect Ctrl-C and SIGTERM in a list, in place of dying. A second Ctrl-C does interrupt."""
    stops: list[int] = []

    def note(number: int, _: Any) -> None:
        if number == signal.SIGINT and number in stops:
            raise KeyboardInterrupt
        stops.append(number)

    in_main = threading.current_thread() is threading.main_thread()
    earlier = {number: signal.signal(number, note) for number in STOP_SIGNALS if in_main}
    try:
        yield stops
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


def run_locally(jobs: Sequence[Job], slots: int, listen: Listener, stops: list[int]) -> None:
    waiting, running, told_to_stop = list(jobs), dict[Worker, Job](), False
    placed: list[Worker] = []
    try:
        while running or (waiting and not stops):
            free = 0 if stops else slots - len(running)
            # All are started before any is sent its job, which waits for the worker's imports.
            started = {next_worker(): job for job in waiting[:free]}
            running, waiting = running | started, waiting[free:]
            if placed != list(running):
                placed = list(running)
                share_cores([worker.process.pid for worker in placed])
            for worker, job in started.items():
                worker.send((sys.path, pack(job)))
            ready = multiprocessing.connection.wait([w.connection for w in running], timeout=0.1)
            for worker in [w for w in running if w.connection in ready]:
                listen(running[worker], event := _receive(worker, running[worker]))
                if isinstance(event, Ended):
                    del running[worker]
                    worker.close()
            if stops and not told_to_stop:
                told_to_stop = True
                for worker in running:
                    worker.send(stops[0])
    finally:
        for worker in running:
            worker.close()


def _receive(worker: Worker, job: Job) -> Message:
    try:
        return worker.connection.recv()
    except (EOFError, OSError):
        message = f"Its process died with status {worker.process.wait()}. Repeat to resume."
        record_failure(job.folder, message)
        return Ended(message, lost=True)
