"""Copies of an environment that live in other processes, and step at the same time."""

import contextlib
import multiprocessing
import os
import signal
import subprocess
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import cloudpickle
import numpy as np

from repertoire.core.errors import InputError
from repertoire.tasks.actions import NetworkAction
from repertoire.tasks.copies import AbstractCopies
from repertoire.tasks.stepping import Step
from repertoire.tasks.task import Task

_CLOSING_SECONDS = 10


class WorkerTraceback(Exception):
    """Where an environment failed, in the process that held it."""


class RemoteCopies(AbstractCopies):
    """Copy n lives in process n modulo `processes`."""

    def __init__(self, task: Task, processes: int) -> None:
        self._task, self._processes = task, processes
        self._hosts: list[_Host] = []

    def add(self, seeds: Sequence[int]) -> None:
        lanes = range(self.count, self.count + len(seeds))
        known = len(self._hosts)
        # All are started before any is waited for, so that they import at the same time.
        while len(self._hosts) < min(lanes.stop, self._processes):
            self._hosts.append(_Host())
        for host in self._hosts[known:]:
            host.send((sys.path, self._packed()))
        shares = self._shares(lanes, seeds)
        for host, (_, own) in shares.items():
            host.send(("add", (own,)))
        for _, failure in [host.receive() for host in shares]:
            if failure:
                raise failure
        self.count = lanes.stop
        _share_out_cores([host.pid for host in self._hosts])

    def reset(self, lanes: Iterable[int], seeds: Iterable[int]) -> Iterator[np.ndarray]:
        return self._call("reset", list(lanes), seeds)

    def step(self, lanes: Iterable[int], actions: Iterable[NetworkAction]) -> Iterator[Step]:
        return self._call("step", list(lanes), actions)

    def close(self) -> None:
        hosts, self._hosts, self.count = self._hosts, [], 0
        with contextlib.ExitStack() as stack:
            for host in hosts:
                stack.callback(host.wait)
                host.connection.close()

    def _packed(self) -> bytes:
        try:
            return cloudpickle.dumps(self._task)
        except Exception as error:
            raise InputError(
                f"it cannot be sent to a worker process: {error}. Build open files, sockets and "
                "the like inside the environment"
            ) from None

    def _shares(
        self, lanes: Iterable[int], values: Iterable[Any]
    ) -> dict["_Host", tuple[list[int], list[Any]]]:
        """For each process, its own numbers for its lanes, and their values."""
        shares: dict[_Host, tuple[list[int], list[Any]]] = {}
        for lane, value in zip(lanes, values, strict=True):
            numbers, own = shares.setdefault(self._hosts[lane % self._processes], ([], []))
            numbers.append(lane // self._processes)
            own.append(value)
        return shares

    def _call(self, method: str, lanes: list[int], values: Iterable[Any]) -> Iterator[Any]:
        shares = self._shares(lanes, values)
        for host, arguments in shares.items():
            host.send((method, arguments))
        replies = {host: host.receive() for host in shares}
        for lane in lanes:
            results, failure = replies[self._hosts[lane % self._processes]]
            if failure and not results:
                raise failure
            yield results.pop(0)


def _share_out_cores(pids: list[int]) -> None:
    """Linux often wakes two of these processes on one core, and they then step in turn."""
    if sys.platform != "linux":
        return
    cores = sorted(os.sched_getaffinity(0))
    for number, pid in enumerate(pids):
        os.sched_setaffinity(pid, cores[number :: len(pids)] if len(pids) <= len(cores) else cores)


class _Host:
    def __init__(self) -> None:
        self.connection, theirs = multiprocessing.Pipe()
        watched, self._lifeline = os.pipe()
        self._busy = False
        # A new interpreter, since JAX does not survive a fork. Signals wait until it is ready.
        passed = theirs.fileno(), watched
        command = [sys.executable, "-P", "-m", "repertoire.tasks.host", *map(str, passed)]
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, (signal.SIGINT, signal.SIGTERM))
        try:
            self._process = subprocess.Popen(command, stdin=subprocess.DEVNULL, pass_fds=passed)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            theirs.close()
            os.close(watched)
        self.pid = self._process.pid

    def send(self, message: Any) -> None:
        # A dead process is noticed when reading from it.
        with contextlib.suppress(OSError):
            self.connection.send(message)
        self._busy = True

    def receive(self) -> tuple[list[Any], InputError | None]:
        """The results up to the first failure, and that failure."""
        try:
            results, failure = self.connection.recv()
        except (EOFError, OSError):
            return [], InputError(f"its process died with status {self._process.wait()}")
        self._busy = False
        if failure is None:
            return results, None
        error = InputError(failure[0])
        error.__cause__ = WorkerTraceback(f"\n{failure[1]}") if failure[1] else None
        return results, error

    def wait(self) -> None:
        """Let it close its copies, unless a step that was interrupted still holds it."""
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(0 if self._busy else _CLOSING_SECONDS)
        self._process.kill()
        self._process.wait()
        os.close(self._lifeline)
