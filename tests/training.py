"""Training small jobs in the test's own process, where compiled code is shared."""

import dataclasses
import itertools
from pathlib import Path

import gymnasium as gym
import numpy as np

from repertoire.core.settings import merge
from repertoire.launch.attempt import open_run
from repertoire.planning.plan import Planner
from repertoire.tasks.curriculum import Curriculum
from repertoire.tasks.curriculum_file import load_curriculum
from repertoire.tasks.probes import Cue
from repertoire.tasks.task import Task

SMALL = {
    "steps_per_task": 128,
    "eval_every": 64,
    "eval_episodes": 2,
    "learner": {"hidden": [32, 32], "rollout": 16, "minibatch": 16, "epochs": 2},
}
SMALL_SAC = {
    **SMALL,
    "learner": {"name": "sac", "hidden": [32, 32], "iteration_steps": 64, "batch": 32}
    | {"block_steps": 32, "block_updates": 32, "random_steps": 32, "update_after": 32},
}
SMALL_FAST = {
    **SMALL,
    "steps_per_task": 640,
    "learner": {"name": "fast-sac", "hidden": [32, 32], "critic_width": 32, "batch": 32}
    | {"iteration_steps": 64, "block_steps": 32, "random_steps": 64},
}


def cues(count=3, continuous=False):
    return [
        Task(
            Cue,
            name=f"t{n}",
            kwargs={"continuous": continuous, "flipped": n % 2 == 1},
            score=(0, 1),
        )
        for n in range(count)
    ]


class Unmarked(gym.ObservationWrapper):
    def observation(self, observation):
        return observation * np.float32([1, 1, 0])


def alike_cues(count):
    """They differ in their rewards alone."""
    return [dataclasses.replace(task, wrappers=[Unmarked]) for task in cues(count)]


def plan(tasks, method="amsc", settings=None, *, base=SMALL, out="out", seed=0, library=None):
    curriculum = Curriculum(tasks) if isinstance(tasks, list) else load_curriculum(tasks)
    planner = Planner(curriculum, settings=merge(base, settings or {}), library=library)
    job = planner.jobs([method], seed, Path(out).resolve(), reference=False)[0]
    job.folder.path.mkdir(parents=True, exist_ok=True)
    return job


def advance(job, iterations=None):
    """Take the job up, and train it to its end or for so many iterations."""
    loop, count = open_run(job), itertools.count()
    loop.run(lambda: next(count) == iterations)
    return loop


def train(*arguments, iterations=None, **options):
    return advance(plan(*arguments, **options), iterations)


def files(job):
    """What must be equal, byte for byte, between two runs that did the same."""
    paths = [*job.folder.path.glob("*.csv"), *job.folder.library.iterdir()]
    return {path.name: path.read_bytes() for path in paths}
