"""Our speed beside other libraries', on one core, with the same networks and update settings.

    pip install '.[bench]'
    python benchmarks/speed.py [CASE ...]

Run it on an idle Linux machine. Our time is the whole command: start-up, evaluations, checkpoints
and the report. A peer's is its training call alone, on fewer steps, since its rate is steady.
"""

import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

CORE = {min(os.sched_getaffinity(0))}
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", PJRT_NPROC="1")


class Case(NamedTuple):
    curriculum: str
    arguments: str
    peer_steps: int


CASES = {
    "paper": Case("ct28", "--preset paper", 10_240),
    "tuned": Case("ct28", "--preset tuned", 20_480),
    "cartpole": Case("tasks: [CartPole-v1]", "", 20_480),
    "sac": Case(
        "tasks: [Pendulum-v1]",
        "--set learner.name=sac --set learner.layer_norm=false --set steps_per_task=20000",
        4000,
    ),
}


def ours(case: Case, folder: Path) -> tuple[dict[str, Any], dict[str, float]]:
    """The run's record, and its seconds in all, seconds before training, and peak memory."""
    curriculum = case.curriculum
    if ":" in curriculum:
        (folder / "tasks.yaml").write_text(curriculum)
        curriculum = "tasks.yaml"
    command = [sys.executable, "-m", "repertoire", "run", curriculum, *case.arguments.split()]
    log, start, started = folder / "out/amsc/seed-86/training.csv", time.perf_counter(), 0.0
    process = subprocess.Popen(
        [*command, "--no-reference", "--out", "out"], cwd=folder, stdout=subprocess.DEVNULL
    )
    while not started and process.poll() is None:
        time.sleep(0.05)
        if log.exists() and log.read_text().count("\n") > 1:
            started = time.perf_counter() - start
    _, status, usage = os.wait4(process.pid, 0)
    seconds, process.returncode = time.perf_counter() - start, status
    if status:
        sys.exit("The run failed.")
    record = json.loads(log.with_name("run.json").read_text())
    return record, {"seconds": seconds, "start": started, "memory": usage.ru_maxrss / 1024}


def make_env(record: dict[str, Any]) -> Any:
    """A task from the middle of the run's curriculum, with flat, scaled observations."""
    import gymnasium as gym

    import repertoire  # noqa: F401  (registers the environments)

    tasks = record["protocol"]["tasks"]
    task = tasks[len(tasks) // 2]["definition"]
    env = gym.make(task["env"], **task.get("kwargs", {}))
    if scale := record["protocol"]["inputs"]["observation_scale"]:
        space = gym.spaces.Box(0, 1, (gym.spaces.flatdim(env.observation_space),))
        return gym.wrappers.TransformObservation(env, lambda o: o.ravel() * scale, space)
    return env


def stable_baselines(record: dict[str, Any], steps: int) -> float:
    """Steps per second."""
    import torch
    from stable_baselines3 import PPO, SAC
    from stable_baselines3.common.torch_layers import BaseFeaturesExtractor, create_mlp
    from stable_baselines3.common.vec_env import DummyVecEnv

    torch.set_num_threads(1)
    learner, hidden = record["learner"], record["learner"]["hidden"]

    class Trunk(BaseFeaturesExtractor):
        """Shared by the policy and the value, as ours is."""

        def __init__(self, space: Any) -> None:
            super().__init__(space, hidden[-1])
            self.layers = torch.nn.Sequential(*create_mlp(space.shape[0], 0, hidden))

        def forward(self, observations: Any) -> Any:
            return self.layers(observations)

    if learner["name"] == "sac":
        model = SAC(
            "MlpPolicy",
            make_env(record),
            learning_rate=learner["learning_rate"],
            # The same share of steps without updates as in our longer run.
            learning_starts=steps * learner["update_after"] // total_steps(record),
            batch_size=learner["batch"],
            train_freq=learner["block_steps"],
            gradient_steps=learner["block_updates"],
            policy_kwargs={"net_arch": hidden},
            device="cpu",
        )
    else:
        optimiser = {"adam": torch.optim.Adam, "rmsprop": torch.optim.RMSprop}[learner["optimiser"]]
        model = PPO(
            "MlpPolicy",
            DummyVecEnv([lambda: make_env(record)] * learner["environments"]),
            learning_rate=learner["learning_rate"],
            n_steps=learner["rollout"],
            batch_size=learner["minibatch"],
            n_epochs=learner["epochs"],
            clip_range=learner["clip"],
            ent_coef=learner["entropy_weight"],
            max_grad_norm=learner["max_gradient_norm"],
            policy_kwargs={
                "net_arch": [],
                "features_extractor_class": Trunk,
                "optimizer_class": optimiser,
            },
            device="cpu",
        )
    start = time.perf_counter()
    model.learn(steps)
    return steps / (time.perf_counter() - start)


def total_steps(record: dict[str, Any]) -> int:
    return sum(task["steps"] for task in record["protocol"]["tasks"])


def multiply_rate() -> float:
    """The core's floating-point operations per second on large matrices."""
    import numpy as np

    matrix, times = np.ones((1024, 1024), np.float32), []
    for _ in range(10):
        start = time.perf_counter()
        matrix @ matrix
        times.append(time.perf_counter() - start)
    return 2 * 1024**3 / min(times)


def operations_per_step(record: dict[str, Any]) -> float:
    """In the updates' products with hidden layers, forward and back."""
    learner, hidden = record["learner"], record["learner"]["hidden"]
    first = make_env(record).observation_space.shape[0] * hidden[0]
    rest = sum(a * b for a, b in itertools.pairwise(hidden))
    if learner["name"] == "sac":
        return 2 * learner["batch"] * 16 * rest * learner["block_updates"] / learner["block_steps"]
    return 2 * learner["epochs"] * (2 * first + 3 * rest)


def main(names: list[str]) -> None:
    os.sched_setaffinity(0, CORE)
    print("case      steps/s   SB3/s  ratio  start-up   memory  share of matrix rate")
    for name in names:
        with tempfile.TemporaryDirectory() as folder:
            record, spent = ours(CASES[name], Path(folder))
        rate = total_steps(record) / spent["seconds"]
        peer = stable_baselines(record, CASES[name].peer_steps)
        share = rate * operations_per_step(record) / multiply_rate()
        print(
            f"{name:8} {rate:8,.0f} {peer:7,.0f} {rate / peer:5.1f}× {spent['start']:7.1f} s "
            f"{spent['memory']:5.0f} MB  {share:.0%}"
        )


if __name__ == "__main__":
    main(sys.argv[1:] or list(CASES))
