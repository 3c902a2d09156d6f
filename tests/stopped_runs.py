"""The runs that release 607dc12 stopped part of the way, in `saved/format-1/stopped`.

Each archive holds the stopped run under `out`, and under `expected` what that release wrote when
it resumed and finished it. The archives are never regenerated, so these definitions are fixed.
To add a run, define it here and let a checkout of the release write the archives that are missing:

    PYTHONPATH=CHECKOUT/src:CHECKOUT/tests python -P tests/stopped_runs.py
"""

import dataclasses
import os
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path
from typing import NamedTuple

from training import advance, plan

from repertoire import Task

FOLDER = Path(__file__).resolve().with_name("saved") / "format-1" / "stopped"


def graph(name, goal):
    kwargs = {"depth": len(goal), "goal": goal}
    return Task("repertoire/CTGraph-v0", name=name, kwargs=kwargs, score=(0, 1))


def control(name, env, score, wrappers=(), **kwargs):
    """Episodes span rollouts, and yet one ends in every rollout."""
    kwargs["max_episode_steps"] = 14
    return Task(env, name=name, kwargs=kwargs, score=score, wrappers=wrappers)


NO_COSTS = {"wrapper": "gymnasium.wrappers:ClipReward", "kwargs": {"min_reward": 0}}
GRAPHS = [graph("first", [0]), graph("second", [1]), graph("third", [0, 1, 0, 1])]
POLES = [
    control("first", "CartPole-v1", (0, 14)),
    control("second", "CartPole-v1", (-1, 0), sutton_barto_reward=True),
    control("third", "CartPole-v1", (0, 14)),
]
PENDULUMS = [
    control(name, "Pendulum-v1", (-150, 0), g=g)
    for name, g in {"first": 10, "second": 4, "third": 7}.items()
]
UNREWARDED = [*PENDULUMS[:2], control("third", "MountainCarContinuous-v0", (0, 100), [NO_COSTS])]

# A task takes 8 iterations on either learner.
EVERY = {"steps_per_task": 256, "eval_every": 64, "eval_episodes": 1}
PPO = EVERY | {
    "learner": {"hidden": [4, 4], "environments": 2, "rollout": 16, "minibatch": 16}
    | {"epochs": 1, "learning_rate": 0.01}
}
# A narrower mask can leave no path open, and so have no gradient.
WIDER = PPO | {"learner": PPO["learner"] | {"hidden": [8, 8], "learning_rate": 0.002}}
SAC = EVERY | {
    "learner": {"name": "sac", "hidden": [4, 4], "iteration_steps": 32, "batch": 8}
    | {"block_steps": 16, "block_updates": 2, "random_steps": 32, "update_after": 32}
    | {"learning_rate": 0.01, "target_smoothing": 0.1}
}
IN_SECOND, BETWEEN_TASKS, IN_THIRD = 13, 16, 21

EMBEDDED = {"samples": 16, "recent": 96, "embedding_settings": {"references": 3}}
AIDS = {"redraw_after": 2, "validation_episodes": 1, "validation_share": 0.15}
PLUS = EMBEDDED | AIDS | {"least_competence": 0, "least_similarity": -1}
MOSAIC = EMBEDDED | {"select_every": 2, "threshold": -1}
SER = {"fifo": 48, "episodic": 96, "replay_batch": 16, "replay_epochs": 1}
CLEAR = {"capacity": 128, "pool": 16}
EWC = {"fisher_states": 32}
# The only redraw comes before the stop, since what it resets on SAC has changed since.
ONE_REDRAW = {"redraw_after": 3}


class Stopped(NamedTuple):
    label: str
    tasks: list
    learner: dict
    iterations: int
    method: dict | None = None
    from_library: bool = False
    """Whether it started from `source`, a finished run of the same method."""

    def plan(self, out="out"):
        library = f"source/{self.label}/seed-0/library" if self.from_library else None
        settings = {"method": self.method or {}}
        return plan(self.tasks, self.label, settings, base=self.learner, out=out, library=library)


RUNS = {
    "amsc-table": Stopped("amsc", GRAPHS, WIDER, IN_THIRD, EMBEDDED),
    "amsc": Stopped("amsc", POLES, PPO, IN_SECOND, EMBEDDED),
    "amsc-between-tasks": Stopped("amsc", POLES, PPO, BETWEEN_TASKS, EMBEDDED),
    "amsc-from-library": Stopped("amsc", POLES[:2], PPO, IN_SECOND, EMBEDDED, from_library=True),
    "amsc-once": Stopped("amsc-once", POLES, WIDER, IN_THIRD, EMBEDDED),
    "amsc-learned": Stopped("amsc-learned", POLES, PPO, IN_THIRD, EMBEDDED),
    "amsc-context-learned": Stopped(
        "amsc@embedding=context-learned",
        POLES,
        PPO,
        IN_THIRD,
        {"samples": 32, "recent": 96, "embedding_settings": {"width": 4}},
    ),
    "amsc-plus-rehearsing": Stopped("amsc-plus", GRAPHS, WIDER, IN_SECOND, PLUS),
    "amsc-plus-exploring": Stopped("amsc-plus", GRAPHS, WIDER, IN_THIRD, PLUS),
    "amsc-plus-per-layer": Stopped("amsc-plus@per_layer=true", POLES, PPO, IN_THIRD, PLUS),
    "scratch": Stopped("scratch", POLES, PPO, IN_THIRD),
    "scratch-plus": Stopped("scratch-plus", POLES, WIDER, IN_SECOND, AIDS),
    "lora": Stopped("lora", POLES, PPO, IN_THIRD),
    "amsc-lora": Stopped("amsc-lora", POLES, PPO, IN_THIRD, EMBEDDED),
    "mask-lc": Stopped("mask-lc", POLES, PPO, IN_THIRD),
    "mosaic": Stopped("mosaic", POLES, PPO, IN_SECOND, MOSAIC),
    "mosaic-no-gate": Stopped("mosaic-no-gate", POLES, WIDER, IN_THIRD, MOSAIC),
    "finetune": Stopped("finetune", PENDULUMS, PPO, IN_SECOND),
    "finetune-between-tasks": Stopped("finetune", POLES, PPO, BETWEEN_TASKS),
    "ser-surprise": Stopped("ser-surprise", PENDULUMS, PPO, IN_SECOND, SER),
    "ser-reservoir": Stopped("ser-reservoir", POLES, PPO, IN_SECOND, SER),
    "clear": Stopped("clear", POLES, PPO, IN_SECOND, CLEAR),
    "sdw": Stopped("sdw", POLES, PPO, IN_SECOND, CLEAR | {"probe": 16}),
    "ewc": Stopped("ewc", POLES, PPO, IN_SECOND, EWC),
    "owl": Stopped("owl", POLES, PPO, IN_SECOND, EWC),
    "sane": Stopped("sane", POLES, PPO, IN_SECOND),
    "cka-rl": Stopped("cka-rl", POLES, PPO, IN_SECOND, {"pool": 1}),
    "componet": Stopped("componet", POLES, PPO, IN_THIRD),
    "prognet": Stopped("prognet", POLES, PPO, IN_THIRD),
    "packnet": Stopped("packnet", POLES, PPO, IN_SECOND, {"prune_at": 0.5}),
    "jtl": Stopped("jtl", POLES, PPO, IN_THIRD),
    "window-table": Stopped("window", GRAPHS, WIDER, IN_SECOND),
    "own": Stopped("own_method:Own", POLES, PPO, IN_SECOND),
    "sac-amsc": Stopped("amsc", PENDULUMS, SAC, IN_THIRD, EMBEDDED),
    "sac-amsc-plus": Stopped("amsc-plus", PENDULUMS, SAC, IN_THIRD, PLUS),
    "sac-scratch-plus": Stopped("scratch-plus", UNREWARDED, SAC, IN_THIRD, AIDS | ONE_REDRAW),
    "sac-mask-lc": Stopped("mask-lc", PENDULUMS, SAC, IN_THIRD),
    "sac-finetune": Stopped("finetune", PENDULUMS, SAC, IN_SECOND),
    "sac-jtl": Stopped("jtl", PENDULUMS, SAC, IN_SECOND),
    # It stops after its last pruning, for the same reason as above.
    "sac-packnet": Stopped("packnet", PENDULUMS, SAC, IN_THIRD, {"prune_at": 0.5}),
    "sac-cka-rl": Stopped("cka-rl", PENDULUMS, SAC, IN_THIRD),
}


def without_owner(member):
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    return member


def write(run, archive):
    """Stop the run and finish a copy of it, in the current folder, and pack them."""
    if run.from_library:
        earlier = [dataclasses.replace(POLES[2], name="earlier")]
        advance(run._replace(tasks=earlier, from_library=False).plan("source"))
    advance(run.plan(), run.iterations)
    shutil.copytree("out", "finishing")
    finished = run.plan("finishing")
    advance(finished)
    Path("expected").mkdir()
    for path in [*finished.folder.path.glob("*.csv"), finished.folder.library / "library.json"]:
        shutil.copy(path, "expected")
    shutil.rmtree("finishing")
    with tarfile.open(archive, "w:xz", format=tarfile.GNU_FORMAT) as packed:
        for path in sorted(Path().iterdir()):
            packed.add(path, filter=without_owner)


if __name__ == "__main__":
    sys.path.append(str(FOLDER))
    for name, run in RUNS.items():
        if not (archive := FOLDER / f"{name}.tar.xz").exists():
            with tempfile.TemporaryDirectory() as folder:
                os.chdir(folder)
                write(run, archive)
            print(archive.name, flush=True)
