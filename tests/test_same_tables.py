"""The script that compares two versions must cover every method, and notice every change."""

import importlib
import shutil
from pathlib import Path

import pytest

from repertoire.core.catalogue import EMBEDDINGS, METHODS, find
from repertoire.methods import Method


@pytest.fixture
def script(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "benchmarks")
    return importlib.import_module("same_tables")


def test_every_released_method_is_trained_on_each_of_its_learners(script):
    trained = {(case.label, case.settings["learner"].get("name", "ppo")) for case in script.CASES}
    released = METHODS.keys() - {"audition", "audition-scratch", "clonex"}
    learners = {name: find("method", name, METHODS, Method).learners for name in released}
    assert {(name, learner) for name in released for learner in learners[name]} <= trained
    assert {(f"amsc@embedding={name}", "ppo") for name in list(EMBEDDINGS)[1:]} <= trained


def test_cases_are_chosen_by_method_by_suite_or_by_both(script):
    names = [case.name for case in script.chosen("lora,mg16,sac/mask-*")]
    assert names[:3] == ["table/lora", "discrete/lora", "continuous/lora"]
    assert names[3:] == ["mg16/amsc", "mg16/sane", "sac/mask-lc", "sac/mask-blc"]
    with pytest.raises(SystemExit, match="No case matches 'amcs'"):
        script.chosen("amcs")


def test_a_changed_or_missing_table_and_a_failure_are_differences(script):
    old, new, run = Path("old"), Path("new"), Path("out/amsc/seed-1")
    (old / run).mkdir(parents=True)
    (old / run / "training.csv").write_text("step,loss\n64,0.5\n")
    (old / "done").touch()
    shutil.copytree(old, new)
    (new / run / "added.csv").write_text("step\n")
    assert script.differences(old, new) == []

    (new / run / "training.csv").write_text("step,loss\n64,0.50\n")
    assert script.differences(old, new) == [
        "training.csv, line 2:\n      was 64,0.5\n      now 64,0.50"
    ]
    (new / run / "training.csv").unlink()
    assert script.differences(old, new) == ["training.csv is missing"]
    (new / "done").unlink()
    assert script.differences(old, new) == ["training failed: see new/error.txt"]
