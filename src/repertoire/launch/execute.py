"""Carrying out a list of jobs."""

import contextlib
import functools
from collections.abc import Collection, Iterable, Sequence

import jax

from repertoire.core.errors import InputError, RepertoireError, Stopped, TrainingError
from repertoire.events import Callback, NoticeEvent
from repertoire.launch.attempt import attempt
from repertoire.launch.claims import claim, lost_libraries, refuse_changes
from repertoire.launch.cluster import connected, run_on_ray
from repertoire.launch.cores import cores
from repertoire.launch.endings import Ended, Message
from repertoire.launch.history import build_notices, carry_over
from repertoire.launch.processes import Listener, catching_stops, pack, run_locally
from repertoire.launch.progress import Display
from repertoire.launch.rescoring import rescore
from repertoire.launch.worker import sharing_the_gpu
from repertoire.training.job import Job


def execute(
    jobs: Sequence[Job],
    notices: Iterable[str] = (),
    *,
    slots: int | None = None,
    ray: str | None = None,
    redo: Collection[str] = (),
    debug: bool = False,
    quiet: bool = False,
    callbacks: Sequence[Callback] = (),
) -> RepertoireError | None:
    """Train what is not yet finished. One job's failure does not stop the others.

    Bad input is raised. A failure or a stop is returned, so that a report can be written first.
    """
    if slots is not None and slots < 1:
        raise InputError(f"jobs must be at least 1, not {slots}.")
    if debug and ray:
        raise InputError("--debug trains in this process, so it cannot be used with --ray.")
    refuse_changes(jobs, redo)
    for job in [] if debug else {job.record.label: job for job in jobs}.values():
        pack(job)
    lost = list(lost_libraries(jobs, redo))
    notices = [*notices, *build_notices(jobs, redo)]
    endings: dict[str, Ended] = {}
    with (
        connected(ray, slots) if ray else contextlib.nullcontext(),
        claim(jobs, redo) as todo,
        Display(todo, quiet) as display,
        catching_stops() as stops,
    ):

        def listen(job: Job, event: Message) -> None:
            display(job, event)
            if isinstance(event, Ended):
                endings[job.name] = event
                stops.extend([event.signal] if event.signal and not stops else [])
                return
            for callback in callbacks:
                callback(event)

        for notice in (*notices, *lost):
            display.say(f"Note: {notice}")
            for job in todo if callbacks else ():
                first = job.tasks[0].task.name
                listen(job, NoticeEvent(job.record.label, job.record.seed, 0, first, notice))
        carry_over(todo)
        if debug:
            _run_here(todo, listen, stops)
        elif ray:
            run_on_ray(todo, listen, stops)
        else:
            run_locally(todo, slots or cores(), listen, stops)
        for notice in rescore(jobs):
            display.say(f"Note: {notice}")
    failures = {name: ended for name, ended in endings.items() if ended.error}
    if failures and not stops:
        only_input = all(ended.bad_input for ended in endings.values())
        message = "\n".join(f"{name}: {ended.error}" for name, ended in failures.items())
        return (InputError if only_input else TrainingError)(message)
    return Stopped(stops[0]) if stops else None


def _run_here(jobs: Sequence[Job], listen: Listener, stops: list[int]) -> None:
    with jax.disable_jit(), sharing_the_gpu():
        for job in jobs:
            if not stops:
                listen(job, attempt(job, functools.partial(listen, job), stops))


def complete(
    jobs: Sequence[Job], notices: Iterable[str] = (), *, slots: int | None, quiet: bool
) -> None:
    """Like `execute`, for a study that needs every job's result."""
    if problem := execute(jobs, notices, slots=slots, quiet=quiet):
        raise problem
