"""Carrying out a list of jobs."""

from collections.abc import Collection, Iterable, Sequence

import jax

from repertoire.core.errors import InputError, RepertoireError, Stopped, TrainingError
from repertoire.experiment.attempt import attempt
from repertoire.experiment.claims import claim, refuse_changes
from repertoire.experiment.events import Ended, Event
from repertoire.experiment.plan import Job
from repertoire.experiment.processes import catching_stops, cores, pack, run_locally
from repertoire.experiment.progress import Display


def execute(
    jobs: Sequence[Job],
    notices: Iterable[str] = (),
    *,
    slots: int | None = None,
    redo: Collection[str] = (),
    debug: bool = False,
    quiet: bool = False,
) -> RepertoireError | None:
    """Train what is not yet finished. One job's failure does not stop the others.

    Bad input is raised. A failure or a stop is returned, so that a report can be written first.
    """
    if slots is not None and slots < 1:
        raise InputError(f"jobs must be at least 1, not {slots}.")
    refuse_changes(jobs, redo)
    for job in [] if debug else {job.record.label: job for job in jobs}.values():
        pack(job)
    endings: dict[str, Ended] = {}
    with claim(jobs, redo) as todo, Display(todo, quiet) as display, catching_stops() as stops:

        def listen(job: Job, event: Event) -> None:
            display(job, event)
            if isinstance(event, Ended):
                endings[job.name] = event
                stops.extend([event.signal] if event.signal and not stops else [])

        for notice in notices:
            display.say(f"Note: {notice}")
        if not debug:
            run_locally(todo, slots or cores(), listen, stops)
        for job in todo if debug else ():
            if not stops:
                with jax.disable_jit():
                    listen(job, attempt(job, lambda event, job=job: listen(job, event), stops))  # type: ignore[misc]
    failures = {name: ended for name, ended in endings.items() if ended.error}
    if failures and not stops:
        only_input = all(ended.bad_input for ended in endings.values())
        message = "\n".join(f"{name}: {ended.error}" for name, ended in failures.items())
        return (InputError if only_input else TrainingError)(message)
    return Stopped(stops[0]) if stops else None
