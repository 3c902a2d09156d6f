"""What was saved in format 2 must open, act and go on as it did."""

import json
import shutil

import format_2
import numpy as np
import pytest
from format_2 import SAVED, outputs
from training import advance

import repertoire

EXPECTED = json.loads((SAVED / "expected.json").read_text())


def agree(found, expected, tolerance):
    same = [np.allclose(found[task], values, atol=tolerance) for task, values in expected.items()]
    return list(found) == list(expected) and all(same)


@pytest.mark.parametrize("name", format_2.RUNS)
def test_a_stopped_run_ends_as_it_did(name):
    job = format_2.job(name, shutil.copytree(SAVED / name, "out"))
    begun = (job.folder.path / "training.csv").read_bytes()
    library = advance(job).library
    assert (job.folder.path / "training.csv").read_bytes().startswith(begun)
    # Processors round differently, and a few iterations magnify that a little.
    assert agree(outputs(library), EXPECTED[name], 0.02)


def test_a_widened_library_acts_and_selects():
    library = repertoire.Library.open(SAVED / "learned")
    assert (library.manifest.format, library.was_widened) == (2, True)
    assert agree(outputs(library), EXPECTED["learned"], 1e-6)
    selector = library.selector()
    selector.act(np.zeros(4))
    assert selector.task == "wider"


def test_a_saved_agent_goes_on():
    agent = repertoire.Agent.load(SAVED / "agent")
    assert (agent.library.tasks, agent.task) == (["a"], "b")
    assert format_2.drive(agent, 20) == EXPECTED["agent"]
