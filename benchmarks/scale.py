"""How the cost grows with jobs and with tasks.

    python benchmarks/scale.py [jobs] [tasks] [stored]

`jobs` needs two idle Linux cores, and the others one.
"""

import dataclasses
import itertools
import json
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from timing import timed_run

import repertoire

FAMILIES, DEPTHS, EDGE = 70, (2, 3, 4, 5), 28


def jobs(folder: Path) -> None:
    """Two seeds at once against one alone. A short run first fills the compilation cache."""
    runs = []
    for number, arguments in enumerate(["--set tasks=A-D2,A-D3", "--seeds 86", "--seeds 86,87"]):
        (folder / str(number)).mkdir()
        runs.append(timed_run("ct28", f"{arguments} --jobs 2", folder / str(number)))
    one, two = (run.seconds for run in runs[1:])
    print(f"With a warm cache, the first iteration is done after {runs[1].start_up:.1f} s.")
    print(f"One job takes {one:.0f} s and two take {two:.0f} s: {2 * one / two:.2f}× the rate.")


def tasks(folder: Path) -> None:
    """280 CT-graphs, family by family, so that the first and the last tasks are equally deep."""
    graphs = [
        {
            "name": f"F{family}-D{depth}",
            "env": "repertoire/CTGraph-v0",
            "kwargs": {"depth": depth, "image_seed": family},
            "score": [0, 1],
        }
        for family in range(FAMILIES)
        for depth in DEPTHS
    ]
    curriculum = {
        "tasks": graphs,
        "steps_per_task": 25_600,
        "eval_every": 5120,
        "eval_earlier": "run_end",
        "observation_scale": 1 / 255,
        "constant_input": False,
        "learner": {"entropy_weight": 0.1},
        "method": {"samples": 128},
    }
    run = timed_run(json.dumps(curriculum), "--preset paper", folder)
    # The first task also compiles, and the last also evaluates all the others.
    _, *seconds, _ = run.record["outcome"]["task_seconds"].values()
    first, last = statistics.mean(seconds[:EDGE]), statistics.mean(seconds[-EDGE:])
    print(f"The first {EDGE} tasks take {first:.2f} s each and the last {last:.2f} s: ", end="")
    print(f"{last / first:.2f}×. In all {run.seconds:.0f} s, and at most {run.megabytes:.0f} MB.")

    library = folder / "out/amsc/seed-86/library"
    entries = json.loads((library / "library.json").read_text())["tasks"]
    written = [next(library.rglob(f"{entry['policy']}*")).stat().st_mtime for entry in entries]
    age = written[-1] - written[0]
    print(f"The first policy's file was last written {age:.0f} s before the last policy's.")


def stored(folder: Path) -> None:
    """`learn` of one more pendulum, at its default budget, after 10 tasks and after 1,000."""
    repertoire.learn("examples/gravities.yaml", folder / "three", progress=False)
    (folder / "new.yaml").write_text("tasks: [{env: Pendulum-v1, kwargs: {g: 7.0}}]")
    # The first turn also fills the compilation cache.
    for turn, count in enumerate([10, 10, 1000]):
        _repeat_tasks(repertoire.Library.open(folder / "three"), count, folder / str(turn))
        command = [sys.executable, "-m", "repertoire", "learn", "new.yaml", "--library", str(turn)]
        start = time.perf_counter()
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        seconds = time.perf_counter() - start
        megabytes = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
        print(f"With {count} tasks, a new one takes {seconds:.1f} s, in {megabytes:.0f} MB.")


def _repeat_tasks(source: repertoire.Library, count: int, path: Path) -> None:
    """Each copy's numbers differ slightly, so that no two share a file."""
    library = source.copy_to(path)
    library.manifest.tasks = []
    for number, entry in zip(range(count), itertools.cycle(source.manifest.tasks)):
        name, factor = str(number), 1 + 1e-6 * number
        library.manifest.tasks.append(entry.model_copy(update={"name": name}))
        library.replace(name, _scaled(source.stored(entry.name), factor))
        for extra in entry.extras:
            library.add_extra(name, extra, _scaled(source.extra(entry.name, extra), factor))
    library.save()


def _scaled(value: Any, factor: float) -> Any:
    if isinstance(value, dict):
        return {key: _scaled(each, factor) for key, each in value.items()}
    if dataclasses.is_dataclass(value) and not getattr(value, "own_file", False):
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        return dataclasses.replace(value, **_scaled(fields, factor))
    return value * factor if isinstance(value, np.ndarray) and value.dtype.kind == "f" else value


if __name__ == "__main__":
    for name in sys.argv[1:] or ["jobs", "tasks", "stored"]:
        with tempfile.TemporaryDirectory() as temporary:
            {"jobs": jobs, "tasks": tasks, "stored": stored}[name](Path(temporary))
