"""Runs that an earlier release stopped must go on as they would have under that release."""

import csv
import json
import tarfile
from pathlib import Path

import pytest
from stopped_runs import FOLDER, RUNS
from training import advance


def approximately(value):
    """Processors round differently. Lost state, such as an optimiser's, changes far more."""
    if isinstance(value, dict):
        return {key: approximately(each) for key, each in value.items()}
    if isinstance(value, list):
        return [approximately(each) for each in value]
    return pytest.approx(value, rel=1e-3, abs=1e-5) if isinstance(value, float) else value


def cell(text):
    try:
        return int(text) if text.isdigit() else float(text)
    except ValueError:
        return text


def rows(path):
    with path.open() as file:
        return [{name: cell(text) for name, text in row.items()} for row in csv.DictReader(file)]


def entries(manifest):
    """What a library says of its tasks, less the checksums, which any rounding changes."""
    kept = "name", "method", "score", "mean_return", "priors", "notes"
    return [{key: task[key] for key in kept} for task in json.loads(manifest.read_text())["tasks"]]


@pytest.mark.parametrize("name", RUNS)
def test_a_stopped_run_ends_as_it_did_under_the_release_that_stopped_it(name, monkeypatch):
    monkeypatch.syspath_prepend(FOLDER)
    with tarfile.open(FOLDER / f"{name}.tar.xz") as archive:
        archive.extractall(filter="data")
    job = RUNS[name].plan()
    folder, expected = job.folder, Path("expected")
    assert folder.record().outcome.status == "stopped"
    assert folder.record().differences(job.record) == []
    before = {path.name: path.read_bytes() for path in folder.path.glob("*.csv")}
    assert len(rows(folder.path / "training.csv")) < len(rows(expected / "training.csv"))
    # Training again from the start would give the same tables, but not the same time.
    seconds = folder.record().outcome.task_seconds["first"]

    advance(job)

    outcome = folder.record().outcome
    assert (outcome.status, outcome.notices) == ("finished", [])
    assert outcome.task_seconds["first"] == seconds
    for table, content in before.items():
        assert (folder.path / table).read_bytes().startswith(content), table
    for table in expected.glob("*.csv"):
        assert rows(folder.path / table.name) == approximately(rows(table)), table.name
    manifest = folder.library / "library.json"
    assert entries(manifest) == approximately(entries(expected / "library.json"))
