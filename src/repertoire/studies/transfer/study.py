"""Measuring how much each task's policy helps each later task."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, cast, get_args

from repertoire.analysis import metrics
from repertoire.analysis.results import Results, load
from repertoire.api import Location, default_out, report
from repertoire.core.arguments import Seeds
from repertoire.core.errors import InputError, unknown
from repertoire.core.files import to_json
from repertoire.core.outputs import Output, check_outputs, has_keys, starts_with, write_outputs
from repertoire.launch.execute import complete
from repertoire.library.library import Library
from repertoire.methods.from_source import FromSource, SourceSettings, Start
from repertoire.networks.masks import AbstractMask
from repertoire.planning.plan import Planner
from repertoire.reports.figures.heatmaps import Cells, average
from repertoire.reports.outputs import PAGE, REPORT
from repertoire.runs.record import MethodRecord
from repertoire.runs.tables import to_csv
from repertoire.studies.retain.summary import score_of
from repertoire.studies.transfer import alignment
from repertoire.studies.transfer.page import transfer_page
from repertoire.studies.transfer.schema import Matrix, TransferStudy
from repertoire.tasks.curriculum_file import CurriculumSource, load_curriculum
from repertoire.training.job import Job

FORMAT = 1
FILES = {
    "transfer.json": Output("a study of transfer", has_keys("transfer", "similarity", "retrieval")),
    "transfer.csv": Output("a table", starts_with(rb"source,target,transfer,similarity\r?\n")),
    "transfer.html": PAGE,
}
_LABEL = "from-source"


def transfer(
    curriculum: CurriculumSource,
    seeds: Seeds = 86,
    *,
    preset: str = "tuned",
    out: Location | None = None,
    settings: Mapping[str, Any] | None = None,
    jobs: int | None = None,
    libraries: Iterable[Location] = (),
    start: str | None = None,
    progress: bool = True,
) -> TransferStudy:
    """Measure transfer from every task to every later one, and compare it with AMSC's retrieval.

    It trains `amsc` and `scratch`, then every later task from each source's mask. A source comes
    from the first of `libraries` that has it, or else from the `amsc` run. `start` is "finetune"
    or "mixture"; by default, what the paper does on that benchmark. The other arguments are those
    of `run`. Returns the content of `transfer.json`.
    """
    loaded = load_curriculum(curriculum)
    folder = default_out(loaded, preset, "transfer") if out is None else Path(out)
    start = start or ("mixture" if loaded.extends == "mg16" else "finetune")
    if start not in get_args(Start):
        raise unknown("start", start, get_args(Start))
    check_outputs(folder, FILES | REPORT)
    planner = Planner(loaded, preset, settings)
    planned = planner.jobs("amsc", seeds, folder)
    bases = [job for job in planned if job.record.label == "amsc"]
    names = [each.task.name for each in bases[0].tasks]
    if len(names) < 2:
        raise InputError("Transfer needs at least two tasks.")
    given = [_usable(Library.open(path), bases[0]) for path in libraries]
    complete(planned, planner.notices, slots=jobs, quiet=not progress)
    report(folder)

    started: list[tuple[str, Job]] = []
    for base in bases:
        shelves = [*given, Library.open(base.folder.library)]
        for number, source in enumerate(names[:-1], 1):
            library = next(shelf for shelf in shelves if source in shelf.tasks)
            later = base.only(names[number:], folder / "sources" / str(number), _LABEL)
            started.append((source, _from_source(later, library, source, cast(Start, start))))
    complete([job for _, job in started], slots=jobs, quiet=not progress)

    study = _study(load(folder), bases, started, loaded.name, start)
    rows = (
        (source, target, value, study["similarity"][target].get(source))
        for target, sources in study["transfer"].items()
        for source, value in sources.items()
    )
    contents = {
        "transfer.json": to_json(study),
        "transfer.csv": to_csv([("source", "target", "transfer", "similarity"), *rows]),
        "transfer.html": transfer_page(study),
    }
    write_outputs(folder, FILES, contents)
    return study


def _usable(library: Library, job: Job) -> Library:
    learner = job.design.learner_settings
    ours = learner.name, learner.network, job.tasks[0].adapter.sizes
    manifest = library.manifest
    if (manifest.learner, manifest.network, manifest.sizes) != ours:
        raise InputError(f"{library.name} has another learner or other network sizes.")
    if not all(isinstance(library.stored(task), AbstractMask) for task in library.tasks):
        raise InputError(f"Sources must be masks, and {library.name} holds other policies.")
    return library


def _from_source(job: Job, library: Library, source: str, start: Start) -> Job:
    checksum, path = library.entry(source).policy, Path(library.name).resolve()
    own = SourceSettings(library=path, source=source, checksum=checksum, start=start)
    job.record.method = MethodRecord(
        name=_LABEL, settings=own.model_dump(), aids=job.record.method.aids
    )
    job.record.protocol.eval_earlier = "run_end"
    design = dataclasses.replace(job.design, method=FromSource, method_settings=own)
    return dataclasses.replace(job, design=design, group=f"{source}: ")


def _study(
    results: Results,
    bases: Sequence[Job],
    started: Sequence[tuple[str, Job]],
    curriculum: str,
    start: str,
) -> TransferStudy:
    def gains(source: str, job: Job) -> Cells:
        curves = defaultdict(list)
        for row in job.folder.evaluations():
            if row.task == row.training_task:
                curves[row.task].append(score_of(results, row.task, row.score, row.mean_return))
        scratch = {task.name: task.curve for task in results.runs["scratch", job.record.seed].tasks}
        return {(t, source): metrics.mean(c) - metrics.mean(scratch[t]) for t, c in curves.items()}

    names = [each.task.name for each in bases[0].tasks]

    def nested(cells: Cells) -> Matrix:
        return {t: {s: cells[t, s] for s in names if (t, s) in cells} for t in names}

    retrievals = [base.folder.retrievals() for base in bases]
    measured = nested(average(gains(*each) for each in started))
    # A task's last retrieval lists every candidate, and overwrites the earlier ones here.
    last = ({(r.task, r.source): r.similarity or 0.0 for r in rows} for rows in retrievals)
    similarity = nested(average(last))
    return {
        "format": FORMAT,
        "tasks": names,
        "seeds": [base.record.seed for base in bases],
        "transfer": measured,
        "similarity": similarity,
        "correlation": alignment.correlation(similarity, measured),
        "retrieval": alignment.retrieval_quality(retrievals, measured),
        "curriculum": curriculum,
        "start": start,
    }
