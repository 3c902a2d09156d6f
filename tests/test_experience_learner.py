import json
import math
from dataclasses import astuple, replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from repertoire.experience import ContinualMetaLearner, ExperienceRecord, ReplayBuffer

LIKES_A = ExperienceRecord("likes-a", [1], {"a": 1, "b": 0})
LIKES_B = ExperienceRecord("likes-b", [1], {"a": 0, "b": 1})


def learner_with(*records, actions=("a", "b"), **options):
    learner = ContinualMetaLearner(actions, 1, **options)
    for record in records:
        learner.observe(record)
    return learner


def test_the_worked_step():
    learner = learner_with(LIKES_A)
    entry = learner.step([LIKES_A])
    assert astuple(entry) == (2, True, 0.5, pytest.approx(0.5498, abs=5e-5), 0, "improved")
    assert learner.weights.tolist() == [[0.1], [-0.1]]
    assert learner.trail == (entry,)


def test_each_row_sees_the_weights_left_by_the_last():
    learner = learner_with(LIKES_A, LIKES_B)
    learner.step([LIKES_B])
    expected = 0.1 - 0.2 * (1 / (1 + math.exp(-0.2)) + 1e-3 * 0.1)
    assert learner.weights[:, 0] == pytest.approx([expected, -expected])


@pytest.mark.parametrize(
    ("rewards", "target"), [({"a": 1, "c": 1, "b": 1}, "c"), ({"b": -1, "c": -2}, "b")]
)
def test_the_target_is_the_best_listed_action_and_last_on_a_tie(rewards, target):
    learner = learner_with(ExperienceRecord("r", [1], rewards), actions=("a", "c", "b"))
    assert learner.act([1]) == "a"
    learner.step([ExperienceRecord("v", [1], {target: 1})])
    assert learner.act([1]) == target


def test_a_missing_reward_scores_zero():
    assert learner_with().score([ExperienceRecord("r", [1], {"a": 3}), LIKES_B]) == 1


def test_the_gain_must_be_strictly_above_the_minimum():
    unmoved = ExperienceRecord("r", [0], {"a": 1})
    assert learner_with(LIKES_A).step([unmoved]).reason == "rejected"
    assert not learner_with(LIKES_A, min_gain=0.05).step([LIKES_A]).accepted


def test_drift_uses_the_whole_buffer():
    learner = learner_with(LIKES_A, replace(LIKES_A, features=[7]))
    assert learner.step([LIKES_A], batch_size=1).drift == 3


def test_rollback_undoes_only_a_latest_accepted_step():
    learner = learner_with(LIKES_A)
    assert not learner.rollback()
    learner.step([LIKES_A])
    learner.step([LIKES_B])
    assert not learner.rollback()
    entry = learner.step([LIKES_A])
    assert learner.rollback()
    assert not learner.rollback()
    assert learner.trail[-1] == replace(entry, version=2, accepted=False, reason="rolled_back")
    assert learner.weights.tolist() == [[0.1], [-0.1]]
    assert astuple(learner.report()) == (2, 1, 3, 1, 2)


def test_the_buffer_drops_the_oldest_and_its_batches_vary():
    buffer, generator = ReplayBuffer(20), np.random.default_rng(0)
    records = [replace(LIKES_A, run_id=str(index)) for index in range(25)]
    for record in records:
        buffer.add(record)
    assert buffer.sample(20, generator) == records[5:]
    batch = buffer.sample(19, generator)
    assert len(set(batch)) < len(batch) == 19
    assert batch != buffer.sample(19, generator)


def test_exploration_is_seeded_and_advances():
    def draws(learner):
        return [learner.act([1], epsilon=0.5) for _ in range(200)]

    asked = learner_with()
    asked.act([1])
    assert draws(asked) == draws(learner_with()) != draws(learner_with(seed=1))
    assert 30 < draws(asked).count("b") < 70


@pytest.mark.parametrize(
    ("name", "value", "error"),
    [
        ("actions", [], ValueError),
        ("actions", ["a", "a"], ValueError),
        ("actions", "ab", TypeError),
        ("dim", 0, ValueError),
        ("dim", 1.0, TypeError),
        ("learning_rate", 0, ValueError),
        ("l2", -1, ValueError),
        ("replay_size", True, TypeError),
        ("min_gain", math.nan, ValueError),
        ("seed", -1, ValueError),
    ],
)
def test_a_bad_setting_is_named(name, value, error):
    with pytest.raises(error, match=name):
        ContinualMetaLearner(**{"actions": ["a"], "dim": 1, name: value})


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda learner: learner.step([]), "validation must hold"),
        (lambda learner: learner.step([LIKES_A], batch_size=0), "batch_size"),
        (lambda learner: learner.step([replace(LIKES_A, features=[1, 2])]), "dimension 2"),
        (lambda learner: learner.step([replace(LIKES_A, features=[1e200])]), "overflowed"),
        (lambda learner: learner.observe(replace(LIKES_A, rewards={"c": 1})), "Unknown action"),
        (lambda learner: learner.act([1, 2]), "dimension 1"),
        (lambda learner: learner.act([1], epsilon=2), "epsilon"),
        (lambda _: learner_with().step([LIKES_A]), "buffer is empty"),
    ],
)
def test_a_refused_call_changes_nothing(call, message):
    learner = learner_with(LIKES_A)
    with pytest.raises(ValueError, match=message):
        call(learner)
    assert astuple(learner.report()) == (1, 1, 0, 0, 0)
    assert not learner.weights.any()


numbers = st.floats(-3, 3)
rows = st.builds(lambda x, a: ExperienceRecord("r", [x], {"a": a, "b": 0}), numbers, numbers)


@settings(derandomize=True, max_examples=20, deadline=None)
@given(st.lists(rows, min_size=1, max_size=6), st.lists(st.booleans(), max_size=5))
def test_the_validation_score_never_falls_and_versions_count_updates(records, undos):
    learner = learner_with(*records)
    for undo in undos:
        weights, score = learner.weights, learner.score(records)
        accepted = learner.step(records, batch_size=2).accepted
        assert learner.score(records) >= score
        if undo:
            assert learner.rollback() == accepted
            assert np.array_equal(learner.weights, weights)
    assert learner.version == 1 + learner.report().accepted


def test_a_loaded_learner_continues_exactly(tmp_path):
    records = [replace(LIKES_A, features=[x]) for x in range(1, 9)]
    saved = learner_with(*records, learning_rate=0.01, l2=0.1, replay_size=7, seed=3)
    for _ in range(2):
        saved.step(records, batch_size=2)
    saved.save(tmp_path / "new" / "learner.json")
    loaded = ContinualMetaLearner.load(str(tmp_path / "new" / "learner.json"))
    for record in records:
        loaded.observe(record)
    for learner in (saved, loaded):
        assert learner.rollback()
        learner.step(records, batch_size=2)
    assert loaded.trail == saved.trail
    assert np.array_equal(loaded.weights, saved.weights)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 2}, "Upgrade"),
        ({"weights": [[1]]}, "weights must have 2 rows"),
        ({"weights": [[1], [math.nan]]}, "finite"),
        ({"settings": {"dim": 2}}, "dimension 2"),
        ({"trail": [{"version": 1}]}, "damaged"),
        ({"previous_weights": [[0], [0]]}, "no accepted update"),
        ({"generator": {"bit_generator": "PCG64"}}, "lacks 'state'"),
    ],
)
def test_a_damaged_file_is_named_with_its_fault(tmp_path, change, message):
    path = tmp_path / "learner.json"
    learner_with().save(path)
    path.write_text(json.dumps(json.loads(path.read_text()) | change), encoding="utf-8-sig")
    with pytest.raises(ValueError, match=rf"learner\.json.*{message}"):
        ContinualMetaLearner.load(path)
