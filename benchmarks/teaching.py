"""What a teacher is worth: a Stable-Baselines3 policy, a controller, and recorded episodes.

pip install '.[bench,physics]'
python benchmarks/teaching.py hopper|car [SEED ...]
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

PEER_STEPS, TAKING_IN_STEPS, HEAVY_STEPS, CAR_STEPS = 204_800, 32_768, 30_720, 10_240
TEST_SEEDS = range(10_000, 10_020)
HEAVIER = {"wrapper": "repertoire.tasks.physics:changed_physics", "kwargs": {"mass": 1.3}}


def episodes(env_id: str, act: Any, seeds: range) -> list[list[tuple]]:
    """Each step is its observation, action, reward, and whether it terminated or was truncated."""
    env, played = gym.make(env_id), []
    for seed in seeds:
        (observation, _), steps = env.reset(seed=seed), []
        while not steps or not any(steps[-1][3:]):
            action = act(observation)
            following, *outcome, _ = env.step(action)
            steps.append((observation, action, *outcome))
            observation = following
        played.append(steps)
    return played


def mean_return(env_id: str, act: Any) -> float:
    return statistics.mean(sum(s[2] for s in each) for each in episodes(env_id, act, TEST_SEEDS))


def learn(task: repertoire.Task, library: Path, seed: int) -> float:
    """The mean return over the task's learning curve."""
    curve = []

    def listen(event: Event) -> None:
        if isinstance(event, EvaluationEvent) and not event.live:
            curve.append(event.mean_return)

    curriculum = repertoire.Curriculum([task])
    repertoire.learn(curriculum, library, seed, progress=False, callbacks=[listen])
    return statistics.mean(curve)


def hopper(seed: int, folder: Path) -> None:
    import torch
    from stable_baselines3 import PPO

    torch.set_num_threads(1)
    model = PPO("MlpPolicy", "Hopper-v5", seed=seed, device="cpu").learn(PEER_STEPS)
    theirs = mean_return("Hopper-v5", lambda o: model.predict(o, deterministic=True)[0])
    start = time.perf_counter()
    taught = repertoire.Task("Hopper-v5", name="hopper", teacher=model, steps=TAKING_IN_STEPS)
    learn(taught, folder / "taught", seed)
    seconds = time.perf_counter() - start
    ours = mean_return("Hopper-v5", repertoire.Library.open(folder / "taught").policy("hopper"))
    heavy = repertoire.Task("Hopper-v5", name="heavy", wrappers=[HEAVIER], steps=HEAVY_STEPS)
    warm, cold = (learn(heavy, folder / name, seed) for name in ("taught", "empty"))
    print(
        f"seed {seed}: the teacher has {theirs:.0f}, and ours {ours:.0f} after {seconds:.0f} s. "
        f"The heavier one's curve has a mean of {warm:.0f}, and of {cold:.0f} with no library."
    )


def swing(observation: np.ndarray) -> int:
    """Push the car the way that it is going."""
    return 2 if observation[1] > 0 else 0


def car(seed: int, folder: Path) -> None:
    recorded = [step for each in episodes("MountainCar-v0", swing, range(20)) for step in each]
    names = "observations", "actions", "rewards", "terminations", "truncations"
    np.savez(folder / "car.npz", **dict(zip(names, zip(*recorded, strict=True), strict=True)))
    sources = {
        "alone": {},
        "controller": {"teacher": swing},
        "recorded": {"demonstrations": folder / "car.npz"},
    }
    for name, source in sources.items():
        task = repertoire.Task("MountainCar-v0", name="car", steps=CAR_STEPS, **source)
        learn(task, folder / name, seed)
        policy = repertoire.Library.open(folder / name).policy("car")
        played = episodes("MountainCar-v0", policy, TEST_SEEDS)
        reached = sum(each[-1][3] for each in played)
        print(f"seed {seed}, {name}: at the flag in {reached} of {len(played)} episodes")


if __name__ == "__main__":
    for given in sys.argv[2:] or ["86"]:
        with tempfile.TemporaryDirectory() as temporary:
            {"hopper": hopper, "car": car}[sys.argv[1]](int(given), Path(temporary))
