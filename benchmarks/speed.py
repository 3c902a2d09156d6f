"""Our speed beside other libraries', on one core, with the same networks and update settings.

    pip install '.[bench]'
    python benchmarks/speed.py [CASE ...]

Run it on an idle Linux core. Our time is the whole command: start-up, evaluations, checkpoints and
the report. A peer's is its training call alone, after a warm-up, on fewer steps.
"""

import itertools
import os
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

from timing import timed_run, total_steps


class Case(NamedTuple):
    curriculum: str
    arguments: str
    peer_steps: int


CASES = {
    "paper": Case("ct28", "--preset paper", 10_240),
    "tuned": Case("ct28", "--preset tuned", 20_480),
    "cartpole": Case("tasks: [CartPole-v1]", "", 20_480),
    "cartpole-long": Case("tasks: [CartPole-v1]", "--set steps_per_task=409600", 20_480),
    "sac": Case(
        "tasks: [Pendulum-v1]",
        "--set learner.name=sac --set learner.layer_norm=false --set steps_per_task=20000",
        4000,
    ),
}


def multiply_rate() -> float:
    """The core's floating-point operations per second on large matrices."""
    import jax.numpy as jnp
    import numpy as np

    times = []
    # Both, since on some processors one is twice as quick as the other.
    for matrix in [xp.ones((1024, 1024), xp.float32) for xp in (np, jnp)] * 10:
        start = time.perf_counter()
        np.asarray(matrix @ matrix)
        times.append(time.perf_counter() - start)
    return 2 * 1024**3 / min(times)


def operations_per_step(record: dict[str, Any], inputs: int) -> float:
    """In the updates' products with hidden layers, forward and back, as if no row repeated."""
    learner, hidden = record["learner"], record["learner"]["hidden"]
    first = inputs * hidden[0]
    rest = sum(a * b for a, b in itertools.pairwise(hidden))
    if learner["name"] == "sac":
        return 2 * learner["batch"] * 16 * rest * learner["block_updates"] / learner["block_steps"]
    return 2 * learner["epochs"] * (2 * first + 3 * rest)


def main(names: list[str]) -> None:
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", PJRT_NPROC="1")
    timings = {}
    for name in names:
        with tempfile.TemporaryDirectory() as folder:
            timings[name] = timed_run(CASES[name].curriculum, CASES[name].arguments, Path(folder))

    # Imported only now: threads are limited, and a child's peak memory starts from its parent's.
    import peers

    print("Each peer's ratios are with our start-up and without it.")
    print("case           steps/s    SB3      ratios    SBX      ratios  start-up   memory  matrix")
    for name, ours in timings.items():
        record, rate = ours.record, total_steps(ours.record) / ours.seconds
        started = total_steps(record) / (ours.seconds - ours.start_up)
        print(f"{name:13} {rate:8,.0f}", end=" ")
        for measure in (peers.stable_baselines, peers.stable_baselines_jax):
            theirs = measure(record, CASES[name].peer_steps)
            print(f"{theirs:6,.0f} {rate / theirs:4.1f}× {started / theirs:4.1f}×", end=" ")
        inputs = peers.make_env(record).observation_space.shape[0]
        share = rate * operations_per_step(record, inputs) / multiply_rate()
        print(f"{ours.start_up:7.1f} s {ours.megabytes:5.0f} MB  {share:.0%}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or list(CASES))
