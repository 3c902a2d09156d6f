"""Timing the whole `repertoire run` command."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any, NamedTuple


class Timed(NamedTuple):
    record: dict[str, Any]
    """The `run.json` of seed 86."""
    seconds: float
    start_up: float
    """Seconds until the first iteration had been trained."""
    megabytes: float
    """The peak memory of the largest process."""


def timed_run(curriculum: str, arguments: str, folder: Path) -> Timed:
    """Train `amsc` into `folder`/out, on a built-in curriculum or on the text of a file."""
    if ":" in curriculum:
        (folder / "tasks.yaml").write_text(curriculum)
        curriculum = "tasks.yaml"
    command = [sys.executable, "-m", "repertoire", "run", curriculum, *arguments.split()]
    log, start, start_up = folder / "out/amsc/seed-86/training.csv", time.perf_counter(), 0.0
    process = subprocess.Popen(
        [*command, "--no-reference", "--out", "out"], cwd=folder, stdout=subprocess.DEVNULL
    )
    while not start_up and process.poll() is None:
        time.sleep(0.05)
        if log.exists() and log.read_text().count("\n") > 1:
            start_up = time.perf_counter() - start
    if process.returncode is None:
        _, process.returncode, usage = os.wait4(process.pid, 0)
    if process.returncode:
        sys.exit("The run failed.")
    seconds = time.perf_counter() - start
    record = json.loads(log.with_name("run.json").read_text())
    return Timed(record, seconds, start_up, usage.ru_maxrss / 1024)


def total_steps(record: dict[str, Any]) -> int:
    return sum(task["steps"] for task in record["protocol"]["tasks"])
