"""How often a library's selector names the task, and what a step costs among many tasks.

    python benchmarks/naming.py LIBRARY [FAR_CURRICULUM]

It calibrates a copy of the library. The second argument lists tasks far outside it.
"""

import shutil
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import repertoire
from repertoire.evaluation.trials import rebuild

EPISODES, MANY = 20, 100


def step_seconds(library: repertoire.Library) -> float:
    """With the library's tasks repeated until there are `MANY`."""
    many, env = library.copy_to(None), rebuild(library, library.tasks[0]).make()
    entries = many.manifest.tasks
    many.manifest.tasks = [
        entries[n % len(entries)].model_copy(update={"name": str(n)}) for n in range(MANY)
    ]
    selector, observation, times = many.selector(), env.reset(seed=0)[0], []
    for _ in range(500):
        start = time.thread_time()
        action = selector.act(observation)
        acted = time.thread_time()
        observation, reward, terminated, truncated, _ = env.step(action)
        stepped = time.thread_time()
        selector.observe(reward, observation, terminated, truncated)
        times.append(time.thread_time() - stepped + acted - start)
        if terminated or truncated:
            observation, _ = env.reset()
    return float(np.mean(times))


def main(source: str, far: str | None = None) -> None:
    with tempfile.TemporaryDirectory() as folder:
        library = repertoire.calibrate(shutil.copytree(source, Path(folder, "library")))
        rows = repertoire.evaluate_unlabelled(library, episodes=EPISODES)
        labelled = repertoire.evaluate(library, episodes=EPISODES)
        named = np.mean([row["named"].get(row["task"], 0) / EPISODES for row in rows])
        scores = (np.mean([row["score"] for row in each]) for each in (rows, labelled))
        print("named {:.3f}, score {:.3f}, labelled score {:.3f}".format(named, *scores))
        if far:
            rows = repertoire.evaluate_unlabelled(library, on=far, episodes=EPISODES)
            print(f"flagged {np.mean([row['named'].get(None, 0) / EPISODES for row in rows]):.3f}")
        print(f"a step among {MANY} tasks takes {1000 * step_seconds(library):.2f} ms")


if __name__ == "__main__":
    main(*sys.argv[1:])
