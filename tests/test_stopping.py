"""Stopping, being killed and running out of disk, with real processes and real signals."""

import errno
import itertools
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from filelock import FileLock
from training import advance, cues, files, plan

from repertoire.launch.attempt import attempt
from repertoire.runs.folder import RunFolder
from repertoire.training import run as training_run
from repertoire.training.loop import Lifelong

COMMAND = [
    *(sys.executable, "-m", "repertoire", "run", "ct8", "--no-reference"),
    *("--set", "tasks=A-D2,B-D2,A-D3", "--set", "steps_per_task=20480"),
]


def start(out):
    return subprocess.Popen(
        [*COMMAND, "--out", out], stderr=subprocess.PIPE, text=True, process_group=0
    )


def wait_for_iterations(process, folder, count):
    path = folder.path / "training.csv"
    while not path.exists() or path.read_text().count("\n") <= count:
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.005)


def tables(folder):
    return {path.name: path.read_bytes() for path in folder.path.glob("*.csv")}


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    out = tmp_path_factory.mktemp("unbroken")
    subprocess.run([*COMMAND, "--out", out], check=True)
    return tables(RunFolder.of(out, "amsc", 86))


def test_signals_and_kills_leave_the_same_bytes_as_an_unbroken_run(unbroken, cli):
    folder = RunFolder.of(Path("out"), "amsc", 86)
    stops = [
        (3, os.killpg, signal.SIGINT, 130),
        (40, os.killpg, signal.SIGKILL, -9),
        (62, os.kill, signal.SIGTERM, 143),
        (85, os.kill, signal.SIGKILL, -9),
    ]
    for iterations, send, number, status in stops:
        with start("out") as process:
            wait_for_iterations(process, folder, iterations)
            send(process.pid, number)
            # The workers share the pipe, so it closes only when they too have gone.
            _, err = process.communicate()
        assert (process.returncode, "Traceback" in err) == (status, False)
        assert folder.record().outcome.status == ("stopped" if status > 0 else "running")
    assert cli(*COMMAND[3:], "--out", "out")[0] == 0
    assert tables(folder) == unbroken
    assert not (folder.path / "checkpoint").exists()


def test_a_second_process_on_the_same_run_is_refused(cli):
    folder = RunFolder.of(Path("out"), "amsc", 87).path
    folder.mkdir(parents=True)
    with FileLock(folder / ".claim"):
        status, _, err = cli("run", "ct8", "--seeds", "86-87", "--out", "out")
    cure = f"If none is running, delete {folder}/.claim."
    assert (status, err) == (2, f"{folder} is in use by another process. {cure}\n")
    assert not list(Path("out").rglob("run.json"))


@pytest.mark.parametrize("method", ["amsc@samples=16", "finetune"])
def test_a_disk_that_fills_at_any_write_leaves_a_usable_checkpoint(method, monkeypatch):
    monkeypatch.setattr(training_run, "CHECKPOINT_SECONDS", 0)
    whole = plan(cues(2), method, out="whole")
    advance(whole)
    for allowed in itertools.count():
        job, writes = plan(cues(2), method, out=str(allowed)), itertools.count()

        def replace(source, target, allowed=allowed, writes=writes):
            if next(writes) >= allowed:
                raise OSError(errno.ENOSPC, "No space left on device")
            os.replace(source, target)  # noqa: PTH105

        with monkeypatch.context() as full:
            full.setattr(Path, "replace", replace)
            error = attempt(job, lambda event: None, []).error
        if error is None:
            break
        assert error.startswith("The disk is full")
        advance(job)
        assert files(job) == files(whole)
    assert allowed > 20


def test_state_is_saved_on_the_clock_within_a_task(monkeypatch):
    assert training_run.CHECKPOINT_SECONDS <= 60
    monkeypatch.setattr(training_run, "CHECKPOINT_SECONDS", 0)
    job, turns = plan(cues(1), "scratch", {"steps_per_task": 640}), iter([False] * 5)
    with pytest.raises(StopIteration):
        Lifelong(job).run(lambda: next(turns))
    assert Lifelong(job).agent.progress.step == 4 * 64
