"""Environments in worker processes, and steps that hang."""

import contextlib
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
import simulators as sim
from training import SMALL, advance, files, plan, train

from repertoire import Task
from repertoire.launch.attempt import attempt
from repertoire.tasks.remote import RemoteCopies


@pytest.mark.parametrize("env", ["Pendulum-v1", sim.Dice])
def test_workers_change_no_result_and_may_differ_on_resuming(env):
    tasks, settings = [Task(env, score=(0, 1))], {"eval_episodes": 3, "eval_max_steps": 30}
    whole = train(tasks, "scratch", settings, out="whole").job
    advance(plan(tasks, "scratch", settings), 1)
    broken = plan(tasks, "scratch", settings | {"workers": 3})
    assert broken.folder.record().differences(broken.record) == []
    assert not any("restarted" in text for text in advance(broken).record.outcome.notices)
    assert files(whole) == files(broken)


@pytest.mark.parametrize(
    ("how", "message"),
    [("raise", "KeyError: 'gearbox'"), ("exit", "it called sys.exit"), ("die", "with status 3")],
)
def test_a_fault_in_a_worker_names_the_task_and_step_and_ends_every_process(how, message):
    task = Task(sim.Fails, kwargs={"how": how, "at": 210}, score=(0, 1))
    job = plan([task], "scratch", {"workers": 2, "steps_per_task": 896, "eval_every": 896})
    error = attempt(job, lambda event: None, []).error
    assert error.startswith("Task 'Fails', step 837: ")
    assert message in error.splitlines()[0]
    assert ('simulators.py", line' in error) == (how != "die")
    workers = set(sim.Logged.log("built")) - {os.getpid()}
    assert len(workers) == 2
    assert not any(map(psutil.pid_exists, workers))
    assert (sorted(sim.Logged.log("closed")) == sorted(sim.Logged.log("built"))) == (how != "die")


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux lets a process choose its cores.")
def test_workers_have_cores_of_their_own_while_there_are_enough():
    ours, earlier = os.sched_getaffinity(0), set(psutil.Process().children())

    def cores():
        return [os.sched_getaffinity(c.pid) for c in set(psutil.Process().children()) - earlier]

    with contextlib.closing(RemoteCopies(Task("Pendulum-v1"), 3)) as copies:
        for count in 1, 2, 3:
            copies.add([0])
            assert set.union(*cores()) == ours
            assert sum(map(len, cores())) == len(ours) * (1 if count <= len(ours) else count)
    assert os.sched_getaffinity(0) == ours


def hung(how, workers=1, debug=False):
    """A command whose environment has just begun to hang."""
    script = f"""
import sys; sys.path.append({str(Path(sim.__file__).parent)!r})
import repertoire, simulators
from repertoire.launch import processes
processes.PATIENCE_SECONDS, processes.GRACE_SECONDS = 0.1, 0.2
task = repertoire.Task(simulators.Fails, kwargs={{"how": {how!r}, "at": 210}}, score=(0, 1))
settings = {SMALL | {"workers": workers, "learner.rollout": 256}}
try:
    repertoire.run(repertoire.Curriculum([task]), "scratch", settings=settings, debug={debug})
except repertoire.Stopped as stopped:
    sys.exit(stopped.exit_status)
"""
    process = subprocess.Popen([sys.executable, "-c", script], stderr=subprocess.PIPE, text=True)
    while not sim.Logged.log("failed"):
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.02)
    return process


@pytest.mark.parametrize(
    ("how", "debug", "number"), [("freeze", False, signal.SIGTERM), ("sleep", True, signal.SIGINT)]
)
def test_a_signal_ends_a_run_whose_step_hangs_and_says_so(how, debug, number):
    with hung(how, debug=debug) as process:
        process.send_signal(number)
        _, err = process.communicate()
    assert process.returncode == 128 + number
    assert ("Stopping: waiting" in err, "step may hang" in err) == (True, True)
    assert debug or 'simulators.py", line' in err


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux ends a frozen orphan.")
def test_no_process_outlives_a_killed_command():
    with hung("freeze", workers=2) as process:
        descendants = psutil.Process(process.pid).children(recursive=True)
        process.kill()
        # They share the pipe, so it closes only when they too have gone.
        process.communicate(timeout=60)
    assert len(descendants) == 3
