import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from repertoire.experience import (
    ContinualMetaLearner,
    ExperienceEngine,
    ExperienceRecord,
    ExperienceStore,
    PreferenceModel,
    PreferencePair,
    PreferenceReplay,
)

TARGETS = {"left": 1, "right": 0, "tie": 0.5}


def pair(difference, label="left"):
    return PreferencePair(difference, [0] * len(difference), label)


def test_three_wins_in_four_give_odds_of_three():
    model = PreferenceModel(l2=1e-12)
    report = model.fit([pair([1])] * 3 + [pair([1], "right")])
    assert model.score([1]) == pytest.approx(math.log(3))
    assert model.probability([2], [1]) == pytest.approx(0.75)
    assert report.log_loss == pytest.approx(-0.75 * math.log(0.75) - 0.25 * math.log(0.25))
    assert report.accuracy == 0.75


def test_ties_count_in_the_loss_but_not_the_accuracy():
    report = PreferenceModel().fit([pair([1], "tie")])
    assert (report.log_loss, report.accuracy) == (pytest.approx(math.log(2)), None)
    assert PreferenceModel().fit([pair([1], "tie"), pair([1])]).accuracy == 1


pairs = st.builds(pair, st.tuples(*[st.floats(-50, 50)] * 3), st.sampled_from(list(TARGETS)))


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.lists(pairs, min_size=1, max_size=8))
def test_the_fit_zeroes_the_gradient_of_the_summed_objective(data):
    model = PreferenceModel()
    model.fit(data)
    errors = [model.probability(each.left, each.right) - TARGETS[each.label] for each in data]
    gradient = np.array(errors) @ np.array([each.left for each in data]) + 1e-3 * model.weights
    assert gradient == pytest.approx(np.zeros(3), abs=1e-5)


def test_huge_collinear_features_do_not_hide_a_small_one():
    data = [pair([1e9, 1e9, 0]), pair([1e9, 1e9, 0], "right"), pair([0, 0, 1])]
    model = PreferenceModel()
    model.fit(data)
    assert model.probability([0, 0, 1], [0, 0, 0]) > 0.99


def test_misuse_of_the_model_is_explained():
    model = PreferenceModel()
    with pytest.raises(ValueError, match="at least one"):
        model.fit([])
    with pytest.raises(ValueError, match="one dimension"):
        model.fit([pair([1]), pair([1, 2])])
    with pytest.raises(ValueError, match="overflowed"):
        model.fit([pair([1e200])])
    with pytest.raises(ValueError, match="right must have dimension 1"):
        PreferencePair([1], [1, 2], "left")
    with pytest.raises(ValueError, match="Did you mean 'left'"):
        pair([1], "lef")
    with pytest.raises(RuntimeError, match="not fitted"):
        model.score([1])
    with pytest.raises(ValueError, match="not fitted"):
        PreferenceReplay(model, ExperienceStore())


@pytest.fixture
def model():
    """Prefers a larger feature."""
    fitted = PreferenceModel()
    fitted.fit([pair([1])])
    return fitted


def record(run_id, *features, action="a"):
    return ExperienceRecord(run_id, features, {action: 1})


def store_of(*records, path=None):
    store = ExperienceStore(path)
    for each in records:
        store.add(each)
    return store


def engine_on(store, dim=1):
    return ExperienceEngine(ContinualMetaLearner(["a"], dim), store)


def test_known_records_take_a_place_and_misfits_do_not(model):
    misfits = [record("wide", 9, 9), record("alien", 9, action="b")]
    source = store_of(record("z", 2), record("y", 2), record("known", 3), *misfits)
    engine = engine_on(store_of(record("known", 0)))
    result = PreferenceReplay(model, source).replay(engine, k=2)
    assert (result.selected, result.ingested, result.skipped) == (("known", "y"), ("y",), 2)
    assert result.scores == {"known": model.score([3]), "y": model.score([2])}
    assert engine.store.records == (record("known", 0), record("y", 2))
    assert engine.learner.trail == ()


def test_a_repeated_id_is_ingested_once_at_its_best(model):
    engine = engine_on(store_of())
    result = PreferenceReplay(model, store_of(record("x", 1), record("x", 2))).replay(engine)
    assert engine.store.records == (record("x", 2),)
    assert result.scores == {"x": model.score([2])}


def test_featurize_ranks_but_leaves_records_unchanged(model):
    source = store_of(record("x", 9, 1), record("y", 0, 2))
    engine = engine_on(store_of(), dim=2)
    assert PreferenceReplay(model, source).replay(engine).skipped == 2
    PreferenceReplay(model, source, lambda each: each.features[1:]).replay(engine, k=1)
    assert engine.store.records == (record("y", 0, 2),)


def test_the_engines_own_store_is_refused_under_any_name(model, tmp_path):
    memory, file = store_of(), store_of(record("x", 1), path=tmp_path / "store.jsonl")
    (tmp_path / "link.jsonl").hardlink_to(file.path)
    for source, own in [
        (memory, memory),
        (file, ExperienceStore(tmp_path / "link.jsonl")),
        (ExperienceStore(tmp_path / "new"), ExperienceStore(tmp_path / "x" / ".." / "new")),
    ]:
        with pytest.raises(ValueError, match="own store"):
            PreferenceReplay(model, source).replay(engine_on(own))
