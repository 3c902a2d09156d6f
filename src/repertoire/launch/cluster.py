"""Running jobs on a Ray cluster. Each Ray task starts the same worker process as a local run."""

import contextlib
import dataclasses
import os
import site
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from unittest import mock

from repertoire.core.errors import InputError, require_extra
from repertoire.events import NoticeEvent, TaskEndEvent
from repertoire.launch.cores import cores
from repertoire.launch.endings import Ended, Message
from repertoire.launch.processes import Listener, run_locally
from repertoire.runs.folder import RunFolder
from repertoire.training.job import Job

RETRIES = 3
_SECONDS_BETWEEN_POSTS = 0.5


class WorkerLost(Exception):
    """Tells Ray to try the job again, which resumes it from its checkpoint."""


class _Board:
    """An actor through which events go to the driver, and a stop to the tasks."""

    def __init__(self) -> None:
        self.events: list[tuple[int, Message]] = []
        self.stops: list[int] = []

    def post(self, number: int, events: Sequence[Message]) -> list[int]:
        self.events += [(number, event) for event in events]
        return self.stops

    def collect(self, stops: list[int]) -> list[tuple[int, Message]]:
        events, self.events, self.stops = self.events, [], stops
        return events


def _train(job: Job, number: int, board: Any, path: list[str]) -> Ended:
    def post(*events: Message) -> list[int]:
        # Not `ray.get`, which would hand this task's CPU to another job while it waits.
        return board.post.remote(number, events).future().result()

    sys.path += [entry for entry in path if entry not in sys.path]
    stops = post()
    endings, unsent, posted = list[Ended](), list[Message](), 0.0

    def listen(_: Job, event: Message) -> None:
        nonlocal posted
        if isinstance(event, Ended):
            endings.append(event)
        else:
            unsent.append(event)
        urgent = isinstance(event, Ended | NoticeEvent | TaskEndEvent)
        if urgent or time.monotonic() - posted > _SECONDS_BETWEEN_POSTS:
            stops[:], posted = post(*unsent), time.monotonic()
            unsent.clear()

    run_locally([job], 1, listen, stops)
    if endings and endings[0].lost:
        raise WorkerLost(endings[0].error)
    return endings[0] if endings else Ended(signal=stops[0])


@contextlib.contextmanager
def connected(address: str, slots: int | None) -> Iterator[None]:
    """Join the cluster at `address`, or start one on this machine if it is `local`."""
    require_extra("ray", "ray")
    import ray

    with _kept_to_this_machine() if address == "local" else contextlib.nullcontext():
        if ray.is_initialized():
            raise InputError("This process has already joined a Ray cluster. Call ray.shutdown().")
        options: dict[str, Any] = {"include_dashboard": False, "num_cpus": slots or cores()}
        try:
            ray.init(address, logging_level="error", **(options if address == "local" else {}))
        except (ConnectionError, ValueError) as error:
            raise InputError(f"Cannot reach Ray at {address!r}: {error}") from None
        try:
            yield
        finally:
            ray.shutdown()


@contextlib.contextmanager
def _kept_to_this_machine() -> Iterator[None]:
    """By default Ray listens on every interface, reports usage and asks which cloud it is in."""
    with tempfile.TemporaryDirectory() as home:
        # It queries the clouds' metadata addresses even with usage statistics off, unless it finds
        # this file in the home folder. The cluster's token is kept there too, until it shuts down.
        Path(home, "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        private = {
            "HOME": home,
            "PYTHONUSERBASE": site.getuserbase(),
            "XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME") or str(Path.home() / ".cache"),
            "RAY_worker_niceness": "0",
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        }
        # The processes that Ray starts read that last variable, but this one read it on import.
        loopback = mock.patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False)
        with mock.patch.dict(os.environ, private), loopback:
            yield


def run_on_ray(jobs: Sequence[Job], listen: Listener, stops: list[int]) -> None:
    import ray

    board: Any = ray.remote(num_cpus=0)(_Board).remote()
    train = ray.remote(num_cpus=1, max_retries=RETRIES, retry_exceptions=[WorkerLost])(_train)
    running = {
        train.remote(
            dataclasses.replace(job, folder=RunFolder(job.folder.path.resolve())),
            number,
            board,
            sys.path,
        ): job
        for number, job in enumerate(jobs)
    }
    while running:
        done, _ = ray.wait(list(running), timeout=0.2)
        for number, event in ray.get(board.collect.remote(stops)):
            listen(jobs[number], event)
        for task in done:
            try:
                ended = ray.get(task)
            except ray.exceptions.RayError as error:
                ended = Ended(f"Ray gave up on it: {error}")
            listen(running.pop(task), ended)
