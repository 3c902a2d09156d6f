"""Finished runs as experience: what was known early in each task, and whether reuse then paid."""

import json
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from repertoire.analysis import metrics
from repertoire.analysis.results import Run, load
from repertoire.core.errors import InputError
from repertoire.core.store import checksum
from repertoire.experience import ExperienceRecord, ExperienceStore
from repertoire.experience.advisor import REUSE, SCRATCH, Outlook
from repertoire.runs.folder import RunFolder


class Ingested(NamedTuple):
    added: int
    known: int
    """Records that the store already had."""


def ingest(folder: str | os.PathLike[str], store: str | os.PathLike[str]) -> Ingested:
    """Add a record for each task that began by reusing, with its AUC and its reference's."""
    results, records = load(Path(folder)), list[ExperienceRecord]()
    for run in results.runs.values():
        reference = results.reference(run)
        if run.finished and reference and reference.finished:
            records += _records(run, reference)
    if not records:
        raise InputError(
            f"{folder} has no finished run that reused priors beside its from-scratch reference."
        )
    return add_new(records, store)


def add_new(records: Iterable[ExperienceRecord], path: str | os.PathLike[str]) -> Ingested:
    store, offered = ExperienceStore(path), list(records)
    known = {record.run_id for record in store}
    new = [record for record in offered if record.run_id not in known]
    for record in new:
        store.add(record)
    return Ingested(len(new), len(offered) - len(new))


def run_id(folder: RunFolder) -> str:
    """The same for a copy or a repeat of the run, and different under other settings."""
    record = folder.record()
    settings = record.model_dump(mode="json", include={"protocol", "learner", "method"})
    digest = checksum(json.dumps(settings, sort_keys=True).encode())[:8]
    return f"{record.curriculum}/{record.label}/seed-{record.seed}/{digest}"


def first_outlooks(folder: RunFolder) -> dict[str, dict[str, Outlook]]:
    """By task and source, for the tasks whose first retrieval chose any prior.

    Competence is the source's last score in its own task, or 1 if the run has none.
    """
    scores = {row.task: row.score for row in folder.evaluations() if row.task == row.training_task}
    outlooks: dict[str, dict[str, Outlook]] = {}
    firsts: dict[str, int] = {}
    reusing = set()
    for step, task, source, similarity, weight in folder.retrievals():
        if firsts.setdefault(task, step) == step and similarity is not None:
            score = scores.get(source)
            outlook = Outlook(similarity, 1.0 if score is None else score)
            outlooks.setdefault(task, {})[source] = outlook
            if weight > 0:
                reusing.add(task)
    return {task: sources for task, sources in outlooks.items() if task in reusing}


def _records(run: Run, reference: Run) -> Iterator[ExperienceRecord]:
    outlooks, name = first_outlooks(run.folder), run_id(run.folder)
    for task, alone in zip(run.tasks, reference.tasks, strict=True):
        if sources := outlooks.get(task.name):
            closest = max(sources, key=sources.__getitem__)
            yield ExperienceRecord(
                f"{name}/{task.name}",
                sources[closest].features,
                {REUSE: metrics.mean(task.curve), SCRATCH: metrics.mean(alone.curve)},
                cost=task.budget,
                metadata={"task": task.name, "prior": closest},
            )
