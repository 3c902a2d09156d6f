"""Seconds to a good return under `auto`, beside Stable-Baselines3's defaults with `VecNormalize`.

    pip install '.[bench,physics]'
    python benchmarks/time_to_score.py SEED [ENVIRONMENT ...]

Run it on an idle Linux core. The target is the solved return, or else the better peer's best within
six minutes. Neither side's time includes the test episodes. A peer's is its training alone, and
ours has start-up, compilation and validation too.
"""

import contextlib
import math
import os
import signal
import sys
import tempfile
import time
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

import repertoire
from repertoire.core.errors import Stopped
from repertoire.core.seeds import evaluation_seeds
from repertoire.events import EvaluationEvent, Event

LIMIT, EPISODES = 360, 10
DQN_STEPS = 500_000
"""About as many as it takes in that time. Its exploration falls over the first tenth of them."""


class Case(NamedTuple):
    solved: float
    """The environment's own threshold, or for Pendulum the customary one."""
    eval_every: int
    """Ours. A peer is evaluated whenever its time has grown by a tenth."""
    peers: tuple[str, str] = ("PPO", "SAC")
    """Their order changes no result. It saves time to have the quicker one first."""


CASES = {
    "Pendulum-v1": Case(-200, 1024, ("SAC", "PPO")),
    "Acrobot-v1": Case(-100, 2048, ("PPO", "DQN")),
    "LunarLander-v3": Case(200, 10_240, ("PPO", "DQN")),
    "MountainCarContinuous-v0": Case(90, 4096),
    "Hopper-v5": Case(3800, 10_240),
    "HalfCheetah-v5": Case(4800, 20_480),
    # These two were kept out of tuning.
    "InvertedDoublePendulum-v5": Case(9100, 4096),
    "Reacher-v5": Case(-3.75, 4096),
}


class Reached(NamedTuple):
    mean_return: float
    seconds: float

    def __str__(self) -> str:
        return f"{self.mean_return:.1f} at {self.seconds:.0f} s"


def evaluate(model: Any, env_id: str, seed: int) -> float:
    envs, returns, playing = gym.make_vec(env_id, EPISODES, "sync"), 0.0, np.ones(EPISODES, bool)
    # Our own test episodes, since Pendulum's start alone moves a return by hundreds.
    observations, _ = envs.reset(seed=evaluation_seeds(seed, env_id, EPISODES))
    while playing.any():
        scaled = model.get_vec_normalize_env().normalize_obs(observations)
        actions, _ = model.predict(scaled, deterministic=True)
        observations, rewards, terminated, truncated, _ = envs.step(actions)
        returns += rewards * playing
        playing &= ~(terminated | truncated)
    return float(np.mean(returns))


def peer(name: str, env_id: str, seed: int, limit: float) -> Reached:
    """Its best evaluation within `limit`, or its first that solves the task."""
    import stable_baselines3
    import torch
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.vec_env import VecNormalize

    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    env = VecNormalize(make_vec_env(env_id, seed=seed))
    model = getattr(stable_baselines3, name)("MlpPolicy", env, seed=seed, device="cpu")
    best, due, start = Reached(-math.inf, 0), 2.0, time.perf_counter()

    def goes_on(*_: object) -> bool:
        nonlocal best, due, start
        if (seconds := time.perf_counter() - start) < due:
            return True
        if (found := evaluate(model, env_id, seed)) > best.mean_return:
            best = Reached(found, seconds)
        due, start = min(1.1 * seconds, limit), time.perf_counter() - seconds
        return seconds < limit and best.mean_return < CASES[env_id].solved

    model.learn(DQN_STEPS if name == "DQN" else 10**9, callback=goes_on)
    return best


def ours(env_id: str, seed: int, target: float) -> Reached:
    best, is_over, seconds, latest = Reached(-math.inf, 0), False, 0.0, time.perf_counter()

    def listen(event: Event) -> None:
        nonlocal best, is_over, seconds, latest
        before, latest = latest, time.perf_counter()
        # An evaluation follows an iteration's event, so the time between them is the test's alone.
        if not isinstance(event, EvaluationEvent):
            seconds += latest - before
        elif not (is_over or event.live):
            if event.mean_return > best.mean_return:
                best = Reached(event.mean_return, seconds)
            if is_over := best.mean_return >= target or seconds > LIMIT:
                signal.raise_signal(signal.SIGINT)

    every = CASES[env_id].eval_every
    settings = {"steps_per_task": 200 * every, "eval_every": every, "eval_episodes": EPISODES}
    curriculum = repertoire.Curriculum([repertoire.Task(env_id, name=env_id)], **settings)
    with tempfile.TemporaryDirectory() as folder, contextlib.suppress(Stopped):
        repertoire.learn(curriculum, folder, seed, progress=False, callbacks=[listen])
    return best


def compare(env_id: str, seed: int) -> str:
    solved, limit, peers = CASES[env_id].solved, LIMIT, {}
    for name in CASES[env_id].peers:
        peers[name] = peer(name, env_id, seed, limit)
        # The second peer matters only if it solves the task sooner.
        limit = peers[name].seconds if peers[name].mean_return >= solved else limit
    name = max(peers, key=lambda n: (min(peers[n].mean_return, solved), -peers[n].seconds))
    target = min(peers[name].mean_return, solved)
    reached = ours(env_id, seed, target)
    ratio = peers[name].seconds / reached.seconds
    verdict = f"{ratio:.1f}× as fast" if reached.mean_return >= target else "not reached"
    theirs = ", ".join(f"{each} has {found}" for each, found in peers.items())
    return f"{env_id}, seed {seed}: {theirs}, and we have {reached}: {verdict}"


if __name__ == "__main__":
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    for each in sys.argv[2:] or CASES:
        print(compare(each, int(sys.argv[1])), flush=True)
