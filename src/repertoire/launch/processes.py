"""Running jobs in local processes, one single-threaded process each."""

import contextlib
import multiprocessing.connection
import signal
import subprocess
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

PATIENCE_SECONDS = 2.0
"""After a signal, how long until the user is told what is being waited for."""
GRACE_SECONDS = 15.0
"""After a signal, how long runs have to finish their iteration and save."""


class _Overdue(BaseException):
    """The grace is over. It is no `Exception`, so that a simulator's handlers let it through."""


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
    """Collect Ctrl-C and SIGTERM in a list, in place of dying.

    The block is left at a second Ctrl-C, or when the grace is over, since a step may hang for ever.
    """
    stops: list[int] = []
    done, overdue, started = threading.Event(), threading.Event(), threading.Lock()

    def wait() -> None:
        if done.wait(PATIENCE_SECONDS):
            return
        print(
            f"Stopping: waiting up to {GRACE_SECONDS:g} s for runs to finish their iteration and "
            "save. Ctrl-C again quits now, and keeps their last checkpoints.",
            file=sys.stderr,
        )
        if not done.wait(GRACE_SECONDS - PATIENCE_SECONDS):
            overdue.set()
            signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)

    waiter = threading.Thread(target=wait, daemon=True)

    def note(number: int, _: Any) -> None:
        if done.is_set():
            return
        if overdue.is_set():
            raise _Overdue
        if number == signal.SIGINT and number in stops:
            raise KeyboardInterrupt
        stops.append(number)
        if started.acquire(blocking=False):
            waiter.start()

    in_main = threading.current_thread() is threading.main_thread()
    earlier = {number: signal.signal(number, note) for number in STOP_SIGNALS if in_main}
    try:
        yield stops
    except _Overdue:
        print(
            f"A run had not stopped after {GRACE_SECONDS:g} s, so it was ended. An environment's "
            "step may hang, or an iteration be that slow. The last checkpoint is intact.",
            file=sys.stderr,
        )
    finally:
        done.set()
        if waiter.is_alive():
            waiter.join()
        for number, handler in earlier.items():
            signal.signal(number, handler)


def run_locally(jobs: Sequence[Job], slots: int, listen: Listener, stops: list[int]) -> None:
    waiting, running, told_to_stop = list(jobs), dict[Worker, Job](), False
    placed: list[Worker] = []
    # A run's own worker processes would inherit its one core.
    pins = all(job.tasks[0].task.workers == 1 for job in jobs)
    try:
        while running or (waiting and not stops):
            free = 0 if stops else slots - len(running)
            # All are started before any is sent its job, which waits for the worker's imports.
            started = {next_worker(): job for job in waiting[:free]}
            running, waiting = running | started, waiting[free:]
            if pins and placed != list(running):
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
    except _Overdue:
        for worker, job in running.items():
            print(f"{job.name} is stuck here:", file=sys.stderr, flush=True)
            # It prints its stack, and then the signal's default action ends it.
            worker.process.send_signal(signal.SIGUSR1)
            with contextlib.suppress(subprocess.TimeoutExpired):
                worker.process.wait(1)
            worker.close()
            record_failure(job.folder, "It did not stop when asked, and was ended.")
        raise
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
