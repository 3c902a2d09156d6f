"""What each prior adds to a task's score: Shapley credit over recomposed masks."""

import contextlib
import dataclasses
import os
from pathlib import Path
from typing import Literal, TypedDict

import numpy as np

from repertoire.core.errors import InputError
from repertoire.evaluation.trials import rebuild, run_trial, tried
from repertoire.experience import ExperienceRecord, ReplayLab, Trace, TraceStep
from repertoire.experience.advisor import REUSE, SCRATCH
from repertoire.library.library import Library
from repertoire.library.policy import Policy
from repertoire.methods.masked import prior_of
from repertoire.networks.masks import Mask
from repertoire.networks.mlp import Layers
from repertoire.runs.folder import RunFolder, find_runs
from repertoire.studies.outcomes import add_new, first_outlooks, run_id
from repertoire.tasks.curriculum_file import CurriculumSource, load_curriculum
from repertoire.tasks.episodes import Arena


class PriorCredit(TypedDict):
    name: str
    share: float
    credit: float


class Explanation(TypedDict):
    measure: Literal["score", "return"]
    alone: float
    all: float
    priors: list[PriorCredit]


class _Blend(TypedDict):
    """What a library's notes say of how a mask was made."""

    shares: dict[str, dict[str, float]]
    """By layer, or under `all` for every layer, each source's share."""
    sources: dict[str, str]
    """The checksum that each source's policy had."""
    normalised: bool


def explain(
    run: str | os.PathLike[str],
    task: str,
    *,
    on: CurriculumSource | None = None,
    store: str | os.PathLike[str] | None = None,
) -> Explanation:
    """Credit each prior in a task's stored mask, by evaluating the mask with subsets of them.

    `run` is one seed's folder. `on` supplies the task, if only a script can build it. With a
    `store`, each prior becomes a record of experience there.

    The result has the `measure` (`score`, or `return` if the task has none), its value `alone` and
    with `all` priors, and the `priors`, each with its `name`, mean `share` and `credit`.
    """
    folder = _seed_folder(Path(run))
    library = Library.open(folder.library)
    entry, details, mask = library.entry(task), library.details(task), library.stored(task)
    if "blend" not in entry.notes or not isinstance(mask, Mask):
        raise InputError(f"{entry.method} did not store {task!r} as a blend of full scores.")
    shares, terms = _terms(library, entry.notes["blend"], mask)
    target = load_curriculum(on).pick([task])[0] if on else rebuild(library, task)
    target = target.for_seed(entry.trial.seed)
    survey, arena = tried(target), Arena()
    target, repeats = survey.applied(target), survey.tabular

    def evaluate(steps: list[TraceStep]) -> float:
        kept = {step.step_id for step in steps}
        absent = [term for source, term in terms.items() if source not in kept]
        scores = {n: s - sum(term[n] for term in absent) for n, s in mask.scores.items()}
        recomposed = dataclasses.replace(mask, scores=scores)
        policy = Policy(recomposed, details.adapter, library.manifest.squashes)
        outcome = run_trial(
            target, policy, details.scoring, entry.trial, repeats=repeats, arena=arena
        )
        return outcome.mean_return if outcome.score is None else outcome.score

    with contextlib.closing(arena):
        found = ReplayLab(evaluate).attribute(Trace(task, [TraceStep(s, "prior") for s in terms]))
    credits = {each.step.step_id: each.credit for each in found.credits}
    if store is not None:
        if entry.score is None:
            raise InputError(f"{task!r} has no score range, so its credits would swamp a store.")
        add_new(_records(folder, task, credits), store)
    return {
        "measure": "return" if entry.score is None else "score",
        "alone": found.empty_score,
        "all": found.full_score,
        "priors": [{"name": s, "share": shares[s], "credit": c} for s, c in credits.items()],
    }


def _seed_folder(path: Path) -> RunFolder:
    if not RunFolder(path).started:
        inner = [folder.path for folder in find_runs(path)] or sorted(path.glob("seed-*"))
        hint = f" Did you mean {inner[0]}?" if inner else ""
        raise InputError(f"{path} is not one seed's folder: it has no run.json.{hint}")
    return RunFolder(path)


def _terms(
    library: Library, blend: _Blend, mask: Mask
) -> tuple[dict[str, float], dict[str, Layers]]:
    """Each source's mean share, and what it added to the mask's scores."""
    layers = {n: blend["shares"].get(n) or blend["shares"].get("all", {}) for n in mask.scores}
    shares, terms = {}, {}
    for source, policy in blend["sources"].items():
        if source not in library.tasks or library.entry(source).policy != policy:
            raise InputError(f"The prior {source!r} has since been removed from {library.name}.")
        prior = prior_of(library.stored(source), normalise=blend["normalised"])
        shares[source] = float(np.mean([layer[source] for layer in layers.values()]))
        terms[source] = {name: layer[source] * prior[name] for name, layer in layers.items()}
    return shares, terms


def _records(folder: RunFolder, task: str, credits: dict[str, float]) -> list[ExperienceRecord]:
    outlooks, run = first_outlooks(folder).get(task, {}), run_id(folder)
    if not credits or not credits.keys() <= outlooks.keys():
        raise InputError(f"{task!r} did not begin by retrieving priors, so it makes no record.")
    return [
        ExperienceRecord(
            f"{run}/{task}/from/{source}",
            outlooks[source].features,
            {REUSE: credit, SCRATCH: 0.0},
            metadata={"task": task, "prior": source},
        )
        for source, credit in credits.items()
    ]
