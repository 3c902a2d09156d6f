import ast
import importlib
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from training import cues, plan, train

import repertoire
from repertoire import Library
from repertoire.runs.folder import RunFolder

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.mark.parametrize(("name", "count"), [("poles", 5), ("minigrid", 3)])
def test_the_example_curricula_train(name, count):
    library = train(EXAMPLES / f"{name}.yaml", "amsc", {"method.samples": 32}).library
    assert len(library.tasks) == count
    assert library.entry(library.tasks[-1]).priors


def test_the_example_variant_takes_its_two_nearest_priors():
    command = [sys.executable, EXAMPLES / "nearest.py", "1024"]
    printed = float(subprocess.check_output(command, text=True).split()[-1])
    folder = RunFolder(Path("runs/nearest/NearestMasks/seed-86"))
    scores = [row.score for row in folder.evaluations() if row.task == row.training_task]
    assert printed == pytest.approx(np.mean(scores))
    priors = Library.open(folder.library).entry("A-D3").priors
    assert (len(priors), max(priors, key=priors.get)) == (2, "A-D2")
    assert RunFolder(Path("runs/nearest/scratch/seed-86")).record().outcome.status == "finished"


@pytest.fixture
def td3(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    return {"name": "td3:TD3"}


def test_a_third_learner_keeps_the_contract_with_amsc(td3):
    kept = repertoire.check(method="amsc", settings={"learner": td3})["contract"]
    assert list(kept) == ["amsc on td3:TD3"]
    assert {"learns a second task", "resumes exactly", "exports"} <= {*kept["amsc on td3:TD3"]}


def test_a_third_learners_library_acts_through_its_tanh_without_its_code(td3):
    small = {"hidden": [32, 32], "block_steps": 32, "blocks_per_iteration": 2}
    base = {"steps_per_task": 64, "learner": td3 | small}
    folder = train(cues(1, continuous=True), base=base).library.path
    policy, observation = Library.open(folder).policy("t0"), np.float32([9, 0, 0])
    output = policy.network(policy.adapter.inputs(observation[None]))["policy"][0]
    assert abs(output) > 0.1
    assert policy(observation) == pytest.approx(np.tanh(output))
    with pytest.raises(repertoire.InputError, match=r"Set learner\.name=td3:TD3"):
        plan(cues(2, continuous=True)[1:], library=folder, base={}, out="later")


def test_the_examples_import_only_public_names():
    for path in EXAMPLES.glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("repertoire"):
                assert node.module.removeprefix("repertoire.") in dir(repertoire), path.name
                exported = importlib.import_module(node.module).__all__
                assert {alias.name for alias in node.names} <= set(exported), path.name
