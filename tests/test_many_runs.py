import json
import os
import struct
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from tensorboardX.proto.event_pb2 import Event

import repertoire
from repertoire.launch.spawning import Worker, share_cores
from repertoire.studies.sweep.sensitivity import marginal

TINY = ["ct8", "--set", "tasks=A-D2,A-D3", "--set", "eval_every=512"]


def test_a_sweep_shares_references_and_resumes(cli):
    grid = ["--grid", "method.temperature=0.5,2", "--grid", "steps_per_task=1024,1536"]
    status, out, _ = cli("sweep", *TINY, *grid)
    assert (status, len(out.splitlines())) == (0, 6)
    folders = {path.name for path in Path("runs/ct8-sweep/steps_per_task=1536").glob("*/")}
    assert folders == {"amsc@temperature=0.5", "amsc@temperature=2", "scratch"}
    assert cli("sweep", *TINY, *grid) == (0, out, "")
    assert "amsc: method.temperature" in Path("runs/ct8-sweep/sweep.html").read_text()
    points = json.loads(Path("runs/ct8-sweep/sweep.json").read_text())["points"]
    summary = repertoire.report("runs/ct8-sweep/steps_per_task=1536")
    assert points[-1]["auc"] == summary["methods"]["amsc@temperature=2"]["auc"]


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        ("method.temprature=1,2", "Did you mean 'method.temperature'"),
        ("learner.epochs=1,-2", "learner.epochs is -2"),
        ("learner.epochs", "KEY=V1,V2"),
    ],
)
def test_a_bad_grid_trains_nothing(cli, grid, message):
    status, _, err = cli("sweep", *TINY, "--grid", grid)
    assert (status, message in err, Path("runs").exists()) == (2, True, False)


def test_a_marginal_averages_each_seed_over_the_other_settings():
    def point(a, first, second):
        return {"settings": {"a": a}, "auc": {"per_seed": {"1": first, "2": second}}}

    found = marginal([point("x", 0, 0.5), point("x", 1, None), point("y", 9, 9)], "a", "x", "auc")
    assert found["per_seed"] == {"1": 0.5, "2": 0.5}


def test_separate_commands_write_their_seeds_into_one_folder_at_once():
    command = [sys.executable, "-m", "repertoire", "run", *TINY, "--set", "steps_per_task=1024"]
    array = [subprocess.Popen([*command, "--no-reference", "--seeds", seed]) for seed in "12"]
    assert [process.wait() for process in array] == [0, 0]
    assert repertoire.report("runs/ct8")["methods"]["amsc"]["seeds"] == [1, 2]


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux lets a process choose its cores.")
def test_workers_keep_to_a_core_each_only_while_they_fill_the_machine(monkeypatch):
    ask = os.sched_getaffinity
    cores = sorted(ask(0))[:2]
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(cores))
    workers = [Worker() for _ in cores]
    pids = [worker.process.pid for worker in workers]
    try:
        share_cores(pids)
        assert [ask(pid) for pid in pids] == [{core} for core in cores]
        share_cores(pids[:1])
        assert ask(pids[0]) == set(cores)
    finally:
        for worker in workers:
            worker.close()
    share_cores(pids)


def test_tensorboard_events_hold_the_evaluations(cli):
    assert (
        cli("run", *TINY, "--set", "steps_per_task=1024", "--no-reference", "--tensorboard")[0] == 0
    )
    (path,) = Path("runs/ct8/amsc/seed-86/tensorboard").iterdir()
    content, steps = path.read_bytes(), []
    while content:
        (length,) = struct.unpack_from("<Q", content)
        event, content = Event.FromString(content[12 : 12 + length]), content[16 + length :]
        steps += [event.step for value in event.summary.value if value.tag == "score/A-D2"]
    assert steps == [512, 1024, 2048]


def trainer_under(driver):
    family = psutil.Process(driver.pid).children(recursive=True)
    alive = (process for process in family if process.status() != psutil.STATUS_ZOMBIE)
    return next(process for process in alive if "repertoire.launch.worker" in process.cmdline())


def test_ray_resumes_lost_workers_and_equals_a_local_run(cli):
    arguments = [
        "run",
        "ct8",
        "--set",
        "tasks=A-D2,B-D2,A-D3",
        "--set",
        "steps_per_task=15360",
        "--no-reference",
    ]
    command = [
        sys.executable,
        "-m",
        "repertoire",
        *arguments,
        "--out",
        "ray",
        "--ray",
        "local",
        "--jobs",
        "1",
    ]
    folder = Path("ray/amsc/seed-86")
    with subprocess.Popen(command) as driver:
        # First the training process is killed, and then the Ray worker that started it.
        for iterations in (35, 65):
            log = folder / "training.csv"
            while not log.exists() or log.read_text().count("\n") <= iterations:
                assert driver.poll() is None
                time.sleep(0.01)
            trainer = trainer_under(driver)
            (trainer if iterations == 35 else trainer.parent()).kill()
    assert driver.returncode == 0
    assert cli(*arguments, "--out", "local")[0] == 0
    for name in ("evaluations.csv", "training.csv", "library/library.json"):
        assert (folder / name).read_bytes() == Path("local/amsc/seed-86", name).read_bytes()
