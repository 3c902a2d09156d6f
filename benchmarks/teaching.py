"""What a teacher is worth: a Stable-Baselines3 policy, a controller, and recorded episodes.

pip install '.[bench,metaworld]'
python benchmarks/teaching.py hopper|arm [SEED ...]
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

import repertoire
from repertoire.events import EvaluationEvent, Event

PEER_STEPS, TAKING_IN_STEPS, HEAVY_STEPS, ARM_STEPS = 204_800, 32_768, 30_720, 20_480
TEST_SEEDS = range(10_000, 10_020)
HEAVIER = {"wrapper": "repertoire.tasks.physics:changed_physics", "kwargs": {"mass": 1.3}}


def episodes(env: gym.Env, act: Any, seeds: range) -> list[list[tuple]]:
    """Each step is its observation, action, reward, and whether it terminated or was truncated."""
    played = []
    for seed in seeds:
        (observation, _), steps = env.reset(seed=seed), []
        while not steps or not any(steps[-1][3:]):
            action = act(observation)
            following, *outcome, _ = env.step(action)
            steps.append((observation, action, *outcome))
            observation = following
        played.append(steps)
    return played


def hopper_return(act: Any) -> float:
    played = episodes(gym.make("Hopper-v5"), act, TEST_SEEDS)
    return statistics.mean(sum(step[2] for step in each) for each in played)


def learn(task: repertoire.Task, library: Path, seed: int, **settings: Any) -> float:
    """The mean return over the task's learning curve."""
    curve = []

    def listen(event: Event) -> None:
        if isinstance(event, EvaluationEvent) and not event.live:
            curve.append(event.mean_return)

    curriculum = repertoire.Curriculum([task], **settings)
    repertoire.learn(curriculum, library, seed, progress=False, callbacks=[listen])
    return statistics.mean(curve)


def hopper(seed: int, folder: Path) -> None:
    import torch
    from stable_baselines3 import PPO

    torch.set_num_threads(1)
    model = PPO("MlpPolicy", "Hopper-v5", seed=seed, device="cpu").learn(PEER_STEPS)
    theirs = hopper_return(lambda o: model.predict(o, deterministic=True)[0])
    start = time.perf_counter()
    taught = repertoire.Task("Hopper-v5", name="hopper", teacher=model, steps=TAKING_IN_STEPS)
    learn(taught, folder / "taught", seed)
    seconds = time.perf_counter() - start
    ours = hopper_return(repertoire.Library.open(folder / "taught").policy("hopper"))
    heavy = repertoire.Task("Hopper-v5", name="heavy", wrappers=[HEAVIER], steps=HEAVY_STEPS)
    warm, cold = (learn(heavy, folder / name, seed) for name in ("taught", "empty"))
    print(
        f"seed {seed}: the teacher has {theirs:.0f}, and ours {ours:.0f} after {seconds:.0f} s. "
        f"The heavier one's curve has a mean of {warm:.0f}, and of {cold:.0f} with no library."
    )


class OnlySuccess(gym.Wrapper):
    def step(self, action: np.ndarray) -> tuple:
        observation, _, terminated, truncated, info = self.env.step(action)
        return observation, float(info["success"]), terminated, truncated, info


def sparse_arm() -> gym.Env:
    """Meta-World's pick-place, paying only while the puck is at the goal."""
    return OnlySuccess(gym.make("repertoire/MetaWorld-v0", task="pick-place", episode_length=100))


def carry(observation: np.ndarray) -> np.ndarray:
    """Go over the puck, descend, close the gripper, and go to the goal."""
    hand, opening, puck, goal = observation[:3], observation[3], observation[4:7], observation[-3:]
    if np.linalg.norm((puck - hand)[:2]) > 0.02:
        target, grip = puck + np.array([0, 0, 0.08]), -1
    elif hand[2] - puck[2] > 0.05:
        target, grip = puck + np.array([0, 0, 0.02]), -1
    else:
        target, grip = puck + np.array([0, 0, 0.02]) if opening > 0.7 else goal, 1
    return np.clip([*(15 * (target - hand)), grip], -1, 1).astype(np.float32)


def arm(seed: int, folder: Path) -> None:
    def report(name: str, act: Any) -> None:
        played = episodes(sparse_arm(), act, TEST_SEEDS)
        reached = sum(any(step[2] for step in each) for each in played)
        print(f"seed {seed}, {name}: succeeds in {reached} of {len(played)} episodes", flush=True)

    report("the controller itself", carry)
    recorded = [step for each in episodes(sparse_arm(), carry, range(20)) for step in each]
    names = "observations", "actions", "rewards", "terminations", "truncations"
    np.savez(folder / "arm.npz", **dict(zip(names, zip(*recorded, strict=True), strict=True)))
    sources = {
        "from the controller": {"teacher": carry},
        "from 20 episodes": {"demonstrations": folder / "arm.npz"},
        "alone": {},
    }
    for name, source in sources.items():
        task = repertoire.Task(sparse_arm, name="arm", steps=ARM_STEPS, score="success", **source)
        # Random play never touches the object, whose position would be scaled up too far.
        learn(task, folder / name, seed, least_deviation=0.02)
        report(name, repertoire.Library.open(folder / name).policy("arm"))


if __name__ == "__main__":
    for given in sys.argv[2:] or ["86"]:
        with tempfile.TemporaryDirectory() as temporary:
            {"hopper": hopper, "arm": arm}[sys.argv[1]](int(given), Path(temporary))
