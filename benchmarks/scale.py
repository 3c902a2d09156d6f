"""How the cost grows with jobs and with tasks.

    python benchmarks/scale.py [jobs] [tasks]

`jobs` needs two idle Linux cores, and `tasks` one.
"""

import json
import statistics
import sys
import tempfile
from pathlib import Path

from timing import timed_run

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


if __name__ == "__main__":
    for name in sys.argv[1:] or ["jobs", "tasks"]:
        with tempfile.TemporaryDirectory() as temporary:
            {"jobs": jobs, "tasks": tasks}[name](Path(temporary))
