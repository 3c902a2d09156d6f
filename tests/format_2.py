"""What `tests/saved/format-2` holds. `python tests/format_2.py` wrote it; never write it again."""

import json
import os
import shutil
import tempfile
from pathlib import Path

import numpy as np
from envs import Recall, Seats, Spot
from training import SMALL, SMALL_FAST, advance, alike_cues, cues, plan

import repertoire
from repertoire import Task

SAVED = Path(__file__).with_name("saved") / "format-2"
_SMALL_METHOD = {"samples": 8, "recent": 8, "embedding_settings": {"references": 2}}
_PPO = {"learner.hidden": [4, 4], "steps_per_task": 256, "method": _SMALL_METHOD}
_FAST = _PPO | {"learner.critic_width": 4, "learner.block_updates": 2, "learner.buffer": 64}
_SPOTS = [Task(Spot, name=f"s{n}", kwargs={"side": 6, "channels": n}, score=(0, 1)) for n in (1, 2)]
_SEATS = [Task(Seats, name=name, frames=2, score=(0, 4)) for name in "ab"]

RUNS = {
    "audition": (cues(2, continuous=True), "audition", _FAST, SMALL_FAST, 6),
    "clonex": (cues(2), "clonex@memory=8", _FAST | {"method": {}}, SMALL_FAST, 6),
    "hidden": (
        alike_cues(2),
        "audition",
        _PPO | {"boundaries": "hidden", "observation_scale": 1},
        SMALL,
        6,
    ),
    "images": (_SPOTS, "amsc-plus", _PPO | {"encoder": [[2, 3, 2]]}, SMALL, 6),
    "masks": (_SEATS, "amsc", _PPO | {"sample_actions": True}, SMALL, 6),
}
"""Each one's tasks, method, settings and base settings, and the iterations before it stopped."""


def job(name, out):
    tasks, method, settings, base, _ = RUNS[name]
    return plan(tasks, method, settings, base=base, out=out)


def outputs(library):
    """What each stored network makes of the same features."""
    found = {}
    for task in library.tasks:
        policy = library.policy(task)
        features = np.arange(policy.adapter.observations.size, dtype=np.float32)[None] % 2
        found[task] = policy.network(policy.adapter.inputs(features))["policy"][0].tolist()
    return found


def drive(agent, steps):
    env, actions = Recall(), []
    for seed in range(steps // 2):
        observation, _ = env.reset(seed=seed)
        for _ in range(2):
            actions.append(agent.act(observation))
            observation, reward, *rest = env.step(actions[-1])
            agent.observe(reward, observation, *rest)
    return actions


def write():
    expected = {}
    for name, (*_, iterations) in RUNS.items():
        advance(job(name, SAVED / name), iterations)
        finished = advance(job(name, shutil.copytree(SAVED / name, name)))
        expected[name] = outputs(finished.library)

    settings = SMALL_FAST | _FAST
    wider = Task("CartPole-v1", name="wider")
    for tasks in cues(1), [*cues(1), wider]:
        repertoire.learn(repertoire.Curriculum(tasks), SAVED / "learned", settings=settings)
    shutil.rmtree(SAVED / "learned" / "runs")
    expected["learned"] = outputs(repertoire.Library.open(SAVED / "learned"))

    learner = SMALL["learner"] | {"hidden": [4, 4]}
    spaces = Recall.observation_space, Recall.action_space
    agent = repertoire.Agent(*spaces, settings={"learner": learner, "method": _SMALL_METHOD})
    for name in "ab":
        agent.begin_task(name, steps=200)
        drive(agent, 150)
        if name == "a":
            agent.end_task()
    agent.save(SAVED / "agent")
    expected["agent"] = drive(agent, 20)
    (SAVED / "expected.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    SAVED.mkdir()
    os.chdir(tempfile.mkdtemp())
    write()
