"""The speed benchmark's cases under the working tree and under an earlier commit, in one sitting.

    python benchmarks/against_release.py [COMMIT] [CASE ...]

The two run side by side on two idle cores, which they swap after each case. Each starts with no
compiled code. A ratio to a peer changes by just the factor that this prints.
"""

import os
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from same_tables import commit_sources, unpack, working_sources
from speed import CASES
from timing import timed_run


def seconds(version: Path, name: str, core: int) -> float:
    os.sched_setaffinity(0, {core})
    os.environ.update(PYTHONPATH=str(version / "src"), XDG_CACHE_HOME=str(version / "cache"))
    with tempfile.TemporaryDirectory() as folder:
        return timed_run(CASES[name].curriculum, CASES[name].arguments, Path(folder)).seconds


def main(commit: str = "607dc12", *names: str) -> None:
    cores = sorted(os.sched_getaffinity(0))[:2]
    with tempfile.TemporaryDirectory() as work, ProcessPoolExecutor(2) as pool:
        versions = [
            unpack(each, Path(work)) for each in (commit_sources(commit), working_sources())
        ]
        for name in names or CASES:
            then, now = pool.map(seconds, versions, [name] * 2, cores)
            print(f"{name}: {now:.1f} s against {then:.1f} s, {then / now:.2f} times the speed")
            cores.reverse()


if __name__ == "__main__":
    main(*sys.argv[1:])
