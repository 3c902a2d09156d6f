"""Runs saved in each released format must open and act as they did. Never regenerate them."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from training import advance, plan

import repertoire
from repertoire.experience import ExperienceStore
from repertoire.experience.advisor import Advisor, Outlook

SAVED = Path(__file__).with_name("saved") / "format-1"
SETTINGS = {"tasks": "A-D2,B-D2", "learner.hidden": [4, 4]}
EMBEDDED = "@samples=8@recent=8@embedding_settings.references=2"
UNFINISHED = f"amsc{EMBEDDED}"
IMAGES = np.arange(3 * 144, dtype=np.float32).reshape(3, 144) ** 2 % 251


def logits(folder):
    library = repertoire.Library.open(folder / "seed-0" / "library")
    policies = map(library.policy, library.tasks)
    return np.array([p.network(p.adapter.inputs(IMAGES))["policy"] for p in policies])


@pytest.mark.parametrize("label", ["amsc", "packed", "finetune", "lora", "prognet", "componet"])
def test_every_kind_of_saved_policy_acts_as_it_did(label):
    expected = np.array(json.loads((SAVED / "logits.json").read_text())[label])
    assert expected.any()
    assert logits(SAVED / "finished" / label) == pytest.approx(expected, rel=1e-4, abs=1e-7)


def test_saved_runs_give_a_report():
    summary = repertoire.report(shutil.copytree(SAVED / "finished", "out"))
    assert summary["methods"]["lora"]["fgt"]["mean"] == 0
    assert (len(summary["methods"]), summary["unfinished"]) == (6, [])


def test_a_saved_checkpoint_resumes():
    shutil.copytree(SAVED / "unfinished", Path("out", UNFINISHED))
    job = plan("ct8", UNFINISHED, SETTINGS)
    assert job.folder.record().differences(job.record) == []
    before = job.folder.evaluations()
    assert advance(job).library.entry("B-D2").priors == {"A-D2": 1}
    assert job.folder.evaluations()[:-2] == before


def test_a_saved_checkpoint_of_amsc_plus_resumes():
    label = f"amsc-plus{EMBEDDED}@abstain=false@least_competence=0"
    shutil.copytree(SAVED / "unfinished-plus", Path("out", label))
    job = plan("ct8", label, SETTINGS | {"steps_per_task": 320})
    assert job.folder.record().differences(job.record) == []
    trail = advance(job).library.entry("B-D2").notes["trail"]
    assert trail[0] == {"step": 64, "decision": "reusing"}
    assert repertoire.explain(job.folder.path, "B-D2")["priors"][0]["name"] == "A-D2"


def test_a_saved_store_and_advisor_open():
    store, advisor = (
        ExperienceStore(SAVED / "experience.jsonl"),
        Advisor.load(SAVED / "advisor.json"),
    )
    assert (len(store), store.skipped) == (8, 0)
    advice = {r.metadata["task"]: advisor.reuses(Outlook.of(r.features)) for r in store}
    assert [task for task, reuses in advice.items() if not reuses] == ["B-D2", "C-D2", "D-D2"]
    assert Outlook.of(store.records[0].features).similarity == pytest.approx(0.302, abs=1e-3)
