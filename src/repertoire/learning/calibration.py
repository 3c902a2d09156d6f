"""Giving stored tasks the forecasts by which a selector tells them apart."""

import contextlib
import functools
import itertools

import numpy as np

from repertoire.core.seeds import child, stream
from repertoire.evaluation.trials import LibrarySource, open_library, own_tasks
from repertoire.library.library import Library
from repertoire.library.policy import Policy
from repertoire.recognition.evidence import SAMPLE_STEPS
from repertoire.recognition.forecast import FORECAST
from repertoire.recognition.witness import Witness
from repertoire.tasks.curriculum_file import CurriculumSource
from repertoire.tasks.lanes import Lanes, LanesState
from repertoire.tasks.task import Task

_ROUNDS = 16
_OPENING_STEPS = 40
_EARLIER_POLICIES = 4
_NOISE = (0.0, 0.05, 0.0, 0.3, 0.0, 0.1, 0.0, 1.0)
"""By round: the deviation that is added to actions, or the chance of a random discrete one."""


def calibrate(library: LibrarySource, *, on: CurriculumSource | None = None) -> Library:
    """Play each task of a library, and store what its selector needs. No policy changes.

    `on` supplies, by name, any environments that the library cannot build itself.
    """
    opened = open_library(library)
    with opened.editing():
        for name, task in own_tasks(opened, on).items():
            calibrate_task(opened, name, task)
    return opened


def calibrate_task(library: Library, name: str, task: Task, steps: int = SAMPLE_STEPS) -> None:
    """Half the steps are the task's own policy's, and half open episodes as a selector would.

    A selector starts with the earliest policy that may fit. Forecasts can only be compared on its
    steps if each has seen such steps. It then hands over to the task's own, in states that neither
    policy reaches alone.
    """
    adapter, own = library.details(name).adapter, library.policy(name, seed=0)
    group = next(group for group in library.by_spaces(library.tasks) if name in group)
    earlier = group[: max(group.index(name), 1)][:_EARLIER_POLICIES]
    # The first opens every episode, so it takes three turns in four.
    turns = [each for other in earlier[1:] or earlier for each in (*earlier[:1] * 3, other)]
    openers = [library.policy(each, seed=0) for each in turns]
    rng = stream(library.entry(name).trial.seed, "calibration", name)
    witness, length = Witness.new(child(rng)), max(steps // (2 * _ROUNDS), 8)
    for played, policies in (task, [own]), (task.truncated(_OPENING_STEPS), openers):
        with contextlib.closing(Lanes(played, adapter, 1, LanesState(child(rng)))) as lanes:
            for number, policy in zip(range(_ROUNDS), itertools.cycle(policies)):
                noise = _NOISE[(number + number // len(_NOISE)) % len(_NOISE)]
                act = functools.partial(_act, lanes, policy, own, noise, rng)
                witness.observe(lanes.collect(length, act), adapter.actions)
    library.add_extra(name, FORECAST, witness.forecast(adapter.actions, calibrated=True))


def _act(
    lanes: Lanes,
    opener: Policy,
    own: Policy,
    noise: float,
    rng: np.random.Generator,
    features: np.ndarray,
) -> np.ndarray:
    (episode,) = lanes.state.episodes
    # Training seeds are even, and otherwise random.
    handover = 1 + episode.seed // 2 % _OPENING_STEPS
    policy = opener if episode.steps < handover else own
    layout, mask = policy.adapter.actions, features[0, policy.adapter.observations.size :]
    actions = policy.choose(features)[:, : layout.entries]
    if not layout.discrete:
        return actions + noise * rng.standard_normal(actions.shape)
    return layout.sample(rng, mask)[None] if rng.random() < noise else actions
