import json
import subprocess
import sys
from pathlib import Path

import pytest
from training import cues, train

from repertoire.core.arguments import parse_methods, parse_seeds

TINY = [
    "ct8",
    "--set",
    "tasks=A-D2,A-D3",
    "--set",
    "steps_per_task=1000",
    "--set",
    "eval_every=512",
]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run ct82", "Unknown curriculum 'ct82'. Did you mean 'ct8'?"),
        ("run missing.yaml", "no curriculum file missing.yaml"),
        ("run ct8 --method amcs", "Did you mean 'amsc'?"),
        ("run ct8 --method json:loads", "not a subclass of Method"),
        ("run ct8 --method amsc@temprature=2", "Did you mean 'method.temperature'?"),
        ("run ct8 --method amsc@embedding=freshet", "Did you mean 'frechet'?"),
        ("run ct8 --method amsc-oracle", "method.transfer is required"),
        ("run ct8 --method scratch --set method.temperature=2", "None of scratch has it"),
        ("run ct8 --preset papr", "Did you mean 'paper'?"),
        ("run ct8 --set learner.epoch=2", "Did you mean 'learner.epochs'?"),
        ("run ct8 --set learner.minibatch=100", "must divide"),
        ("run ct8 --set learner=3", "learner is 3"),
        ("run ct8 --set steps_per_task=-5", "steps_per_task is -5: should be greater than 0"),
        ("run ct8 --set steps_per_task", "KEY=VALUE"),
        ("run ct8 --set tasks=A-D2,A-D9", "Unknown task 'A-D9'. Did you mean"),
        ("run ct8 --seeds 9-3", "Cannot read the seeds '9-3'"),
        ("run ct8 --seeds 1,,2", "Cannot read the seeds"),
        ("run ct8 --seeds 1,1", "listed twice"),
        ("run ct8 --seeds 0-999999999", "at most 500 seeds"),
        ("run ct8 --jobs 0", "at least 1"),
        ("run ct8 --redo amcs", "Did you mean 'amsc'?"),
        ("run ct8 --sedes 1", "--seeds"),
        ("run ct8 --out /dev/null/out", "Cannot write to"),
        ("eval nowhere", "not a library"),
        ("report nowhere", "holds no runs"),
    ],
)
def test_bad_input_gets_one_message_and_trains_nothing(cli, arguments, message):
    status, out, err = cli(*arguments.split())
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err
    assert not list(Path().iterdir())


@pytest.mark.parametrize("command", ["--help", "list", "run --help"])
def test_help_and_list_import_no_jax(command):
    script = f"""
import sys
from repertoire.cli.main import main
main({command.split()})
print("jax" in sys.modules)
"""
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert (printed.split()[-1], "method" in printed.lower()) == ("False", True)


def test_names_that_the_terminal_cannot_show_are_escaped(monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    Path("c.yaml").write_bytes("tasks: [{env: CartPole-v1, name: pôle}]".encode())
    assert b"p\\xf4le" in subprocess.check_output(
        [sys.executable, "-m", "repertoire", "check", "c.yaml"]
    )


def test_seeds_and_labels_are_read_as_typed():
    assert parse_seeds(" 1, 86-88") == parse_seeds([1, 86, 87, 88]) == [1, 86, 87, 88]
    plain, tuned = parse_methods("amsc, amsc@temperature=1e-1@learner.hidden=[8,8]")
    assert (plain.label, tuned.settings) == (
        "amsc",
        {"method": {"temperature": 0.1}, "learner": {"hidden": [8, 8]}},
    )
    assert tuned.with_method("scratch").label == "scratch@learner.hidden=[8,8]"
    assert len(parse_methods("ablations,embeddings")) == 13


def test_a_run_its_repeat_a_new_seed_a_change_and_a_redo(cli):
    status, out, err = cli("run", *TINY)
    assert status == 0
    assert "rounded up to 1,024" in err
    assert "amsc seed 86: A-D3 (2/2)  2,048 steps" in err
    assert "priors A-D2 1.00" in err
    assert [line.split()[0] for line in out.splitlines()[:3]] == ["Method", "amsc", "scratch"]
    assert out.endswith("Report: runs/ct8/report.html\n")
    forgetting = json.loads(Path("runs/ct8/summary.json").read_text())["methods"]["amsc"]["fgt"]
    assert forgetting == {"mean": 0, "ci95": None, "per_seed": {"86": 0}}
    rows = [
        line.split(",")[:3]
        for line in Path("runs/ct8/amsc/seed-86/evaluations.csv").read_text().split()
    ]
    assert [" ".join(row) for row in rows] == [
        "step training_task task",
        *("512 A-D2 A-D2", "1024 A-D2 A-D2"),
        *("1536 A-D3 A-D3", "2048 A-D3 A-D3", "2048 A-D3 A-D2"),
    ]

    assert "seed 86" not in cli("run", *TINY)[2]
    planned = cli("run", *TINY, "--seeds", "86-87", "--no-reference", "--dry-run")[1]
    assert [line.split()[-1] for line in planned.splitlines()[1:3]] == ["finished", "new"]

    changed = [*TINY, "--set", "method.temperature=2"]
    for seeds in ("86", "87"):
        status, _, err = cli("run", *changed, "--seeds", seeds)
        assert (status, "method.temperature: 1.0 -> 2.0" in err) == (2, True)
    status, _, err = cli("run", *changed, "--redo", "amsc")
    assert (status, "amsc seed 86: finished" in err, "scratch seed" in err) == (0, True, False)


def test_debug_trains_in_this_process_without_compiling(cli):
    small = [
        "steps_per_task=8",
        "learner.rollout=2",
        "learner.minibatch=8",
        "learner.epochs=1",
        "learner.hidden=[4]",
    ]
    options = [part for setting in ["tasks=A-D2", *small] for part in ("--set", setting)]
    assert cli("run", "ct8", "--method", "scratch", "--debug", *options)[0] == 0
    assert len(Path("runs/ct8/scratch/seed-86/training.csv").read_text().splitlines()) == 2


@pytest.mark.parametrize(
    ("when", "steps"),
    [("run_end", [384]), ("task_end", [256, 384]), ("always", [192, 256, 320, 384])],
)
def test_when_earlier_tasks_are_evaluated(when, steps):
    rows = train(cues(), "finetune", {"eval_earlier": when}).job.folder.evaluations()
    assert [row.step for row in rows if row.task == "t0"] == [64, 128, *steps]
