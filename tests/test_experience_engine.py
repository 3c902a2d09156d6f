import re
from dataclasses import replace
from pathlib import Path

import pytest

from repertoire.experience import (
    ContinualMetaLearner,
    ExperienceEngine,
    ExperienceRecord,
    ExperienceStore,
)

LIKES_A = ExperienceRecord("likes-a", [1], {"a": 1, "b": 0})
LIKES_B = ExperienceRecord("likes-b", [1], {"a": 0, "b": 1})
MISFITS = [replace(LIKES_A, features=[1, 2]), replace(LIKES_A, rewards={"c": 1})]


def engine_with(*records, path=None, **options):
    learner = ContinualMetaLearner(["a", "b"], 1)
    engine = ExperienceEngine(learner, ExperienceStore(path), **options)
    for record in records:
        engine.ingest(record)
    return engine


def test_the_worked_rollback():
    engine = engine_with(LIKES_A)
    result = engine.update(validation=[LIKES_A], anchors=[LIKES_B])
    assert (result.version, result.accepted, result.rolled_back) == (1, False, True)
    scores = (result.before, result.after, result.anchor_before, result.anchor_after)
    assert scores == pytest.approx((0.5, 0.5498, 0.5, 0.4502), abs=5e-5)
    assert result.reason == "anchor score fell from 0.5 to 0.450166, beyond the tolerance of 0"
    assert not engine.learner.weights.any()
    assert [entry.reason for entry in engine.learner.trail] == ["rolled_back"]


def test_losses_within_the_tolerance_add_up():
    engine = engine_with(LIKES_A, anchor_tolerance=0.05)
    results = [engine.update(validation=[LIKES_A], anchors=iter([LIKES_B])) for _ in range(2)]
    assert [(result.accepted, result.rolled_back) for result in results] == [(True, False)] * 2
    assert results[-1].anchor_after < 0.5 - 0.05


def test_a_rejected_update_leaves_the_anchor_score():
    result = engine_with(LIKES_A).update(validation=[LIKES_B], anchors=[LIKES_A])
    assert (result.reason, result.anchor_after, result.rolled_back) == ("rejected", 0.5, False)


def test_anchors_are_required_unless_waived():
    with pytest.raises(ValueError, match="require_anchors"):
        engine_with(LIKES_A).update(validation=[LIKES_A])
    result = engine_with(LIKES_A, require_anchors=False).update(validation=[LIKES_A])
    assert (result.accepted, result.anchor_before, result.anchor_after) == (True, None, None)
    with pytest.raises(ValueError, match="anchor_tolerance"):
        engine_with(anchor_tolerance=-1)


@pytest.mark.parametrize("anchor", [*MISFITS, replace(LIKES_B, features=[1e308])])
def test_an_anchor_that_cannot_be_scored_lets_no_update_through(anchor):
    engine = engine_with(replace(LIKES_A, features=[100]))
    with pytest.raises(ValueError, match=r"dimension|Unknown action|overflowed"):
        engine.update(validation=[LIKES_A], anchors=[anchor])
    assert not engine.learner.weights.any()


@pytest.mark.parametrize("misfit", MISFITS)
def test_a_misfit_is_refused_before_anything_is_written(tmp_path, misfit):
    with pytest.raises(ValueError, match=r"dimension|Unknown action"):
        engine_with(misfit, path=tmp_path / "store.jsonl")
    assert not list(tmp_path.iterdir())


def test_a_restart_warms_the_buffer_and_writes_nothing(tmp_path):
    store = ExperienceStore(tmp_path / "store.jsonl")
    for record in (LIKES_B, *MISFITS, LIKES_A):
        store.add(record)
    content = store.path.read_bytes()
    engine = engine_with(path=store.path)
    assert (list(engine.learner.buffer), engine.skipped) == ([LIKES_B, LIKES_A], 2)
    assert store.path.read_bytes() == content


def test_the_manual_prints_and_stores_what_it_says(tmp_path, monkeypatch, capsys):
    page = (Path(__file__).parents[1] / "docs" / "experience.md").read_text(encoding="utf-8")
    example = re.search(r"```python\n(.*?)```", page, re.DOTALL)[1]
    monkeypatch.chdir(tmp_path)
    exec(example, {})
    assert capsys.readouterr().out.splitlines() == re.findall(r"print.*  # (.*)", example)
    assert Path("experience.jsonl").read_text().splitlines()[0] in page
