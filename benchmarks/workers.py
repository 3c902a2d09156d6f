"""Two workers against one, on an environment that burns 2 ms of CPU time in each step.

    python benchmarks/workers.py [STEPS]

Run it on at least two idle cores. Each time is the whole command: start-up, the check, training,
evaluations and the report.
"""

import sys
import tempfile
from pathlib import Path

from timing import timed_run

ENVIRONMENT = """
import time

import gymnasium as gym


class Burn(gym.Wrapper):
    def step(self, action):
        until = time.thread_time() + 0.002
        while time.thread_time() < until:
            pass
        return self.env.step(action)
"""
CURRICULUM = "tasks: [{env: Pendulum-v1, wrappers: ['burn:Burn'], score: [-1600, -100]}]"


def main(steps: int) -> None:
    seconds, tables = [], []
    print("workers  seconds  start-up  steps/s")
    for workers in (1, 2):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            (folder / "burn.py").write_text(ENVIRONMENT)
            arguments = f"--set steps_per_task={steps} --set workers={workers}"
            timed = timed_run(CURRICULUM, arguments, folder)
            tables.append({path.name: path.read_bytes() for path in folder.rglob("seed-*/*.csv")})
        seconds.append((timed.seconds, timed.seconds - timed.start_up))
        rate = steps / timed.seconds
        print(f"{workers:7} {timed.seconds:8.1f} {timed.start_up:9.1f} {rate:8,.0f}", flush=True)
    whole, started = (one / two for one, two in zip(*seconds, strict=True))
    print(f"Two workers give {whole:.2f} times one, and {started:.2f} times without start-up.")
    if tables[0] != tables[1]:
        sys.exit("The two runs' tables differ.")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 51_200)
