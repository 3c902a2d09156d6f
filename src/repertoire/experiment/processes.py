"""Running jobs in local processes, one single-threaded process each."""

import contextlib
import multiprocessing.connection
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import cloudpickle

from repertoire.core.errors import InputError
from repertoire.experiment.attempt import record_failure
from repertoire.experiment.events import Ended, Event
from repertoire.experiment.plan import Job
from repertoire.experiment.spawning import next_worker
from repertoire.experiment.worker import STOP_SIGNALS

Listener = Callable[[Job, Event], None]


def cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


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


class _Worker:
    def __init__(self, job: Job) -> None:
        self.job, self.told_to_stop = job, False
        spawned = next_worker()
        self.connection, self.process = spawned.connection, spawned.process
        self.close = spawned.close

    def send(self, message: Any) -> None:
        # A dead worker is noticed when reading from it.
        with contextlib.suppress(OSError):
            self.connection.send(message)

    def receive(self) -> Event:
        try:
            return self.connection.recv()
        except (EOFError, OSError):
            message = f"Its process died with status {self.process.wait()}. Repeat to resume."
            record_failure(self.job.folder, message)
            return Ended(message, lost=True)


def run_locally(jobs: Sequence[Job], slots: int, listen: Listener, stops: list[int]) -> None:
    waiting, running = list(jobs), list[_Worker]()
    try:
        while running or (waiting and not stops):
            free = 0 if stops else slots - len(running)
            started = [_Worker(job) for job in waiting[:free]]
            running, waiting = running + started, waiting[free:]
            for worker in started:
                worker.send((sys.path, pack(worker.job)))
            ready = multiprocessing.connection.wait([w.connection for w in running], timeout=0.1)
            for worker in [w for w in running if w.connection in ready]:
                listen(worker.job, event := worker.receive())
                if isinstance(event, Ended):
                    running.remove(worker)
                    worker.close()
            for worker in running:
                if stops and not worker.told_to_stop:
                    worker.told_to_stop = True
                    worker.send(stops[0])
    finally:
        for worker in running:
            worker.close()
