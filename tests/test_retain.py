import itertools
import math
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from training import plan

import repertoire
from repertoire.studies.retain import ordering, retention
from repertoire.studies.retain.retention import Balance
from repertoire.studies.retain.summary import advice

ITL, JTL = [[1, 0.5, 0, 0]], [[0.4, 0.2, 0.2, 0.2]]


def test_the_worked_example():
    assert list(map(retention.lifelong_error, (ITL, JTL))) == pytest.approx([0.375, 0.25])
    assert [retention.transient_error(e, 4) for e in (ITL, JTL)] == pytest.approx([1.5, 0.2])
    balance = Balance.of(ITL, JTL, 4)
    assert (*balance, balance.critical_duration) == pytest.approx((0.125, 1.3, 0.2, 6.5))
    assert Balance(0, -1, 0.1).critical_duration == 0
    assert Balance(0, 1, 0).critical_duration == math.inf
    assert (retention.still_falling(ITL), retention.still_falling([[1, 0.5]])) == (False, True)


def test_rounding_error_is_not_taken_for_a_gain_or_a_bias():
    assert Balance.of([[0.1, 0.1, 0.1]], [[0.7, 0.7, 0.7]], 51_200).critical_duration == 0
    assert Balance.of([[1, 0.3]], [[0, 0.1 + 0.2]], 10).critical_duration == math.inf


@given(st.integers(0, 1000), st.integers(1, 30))
def test_efficiency_is_gain_over_duration_less_instability(seed, length):
    balance = Balance.of(*np.random.default_rng(seed).random((2, 3, length)), 70)
    assert balance.efficiency == pytest.approx(balance.gain / 70 - balance.instability)


@given(st.integers(0, 1000), st.integers(2, 6))
def test_the_best_order_equals_brute_force(seed, count):
    # Whole numbers, so that there are ties for the task index to break.
    gaps = np.random.default_rng(seed).integers(-2, 3, (count, count)).astype(float)
    brute = min(
        itertools.permutations(range(count)), key=lambda o: round(ordering.cost(gaps, o), 9)
    )
    assert ordering.best_order(gaps, np.ones(count)) == list(brute)


def test_a_task_that_is_hurt_goes_first():
    gaps = np.array([[0, -0.2], [0.4, 0]])
    assert ordering.best_order(gaps, np.ones(2)) == [1, 0]
    assert ordering.cost(gaps, [1, 0]) == pytest.approx(-0.1)
    assert ordering.asymmetry(gaps) == pytest.approx((0.6, 1))
    shares = ordering.interference(gaps, np.array([0.5, 0]))
    assert (shares[0].tolist(), np.isnan(shares[1]).all()) == ([0, -0.4], True)


def test_many_tasks_are_ordered_by_swaps():
    gaps = np.sign(np.arange(18)[:, None] - np.arange(18)).astype(float)
    assert ordering.best_order(gaps, np.ones(18)) == list(range(17, -1, -1))


@pytest.mark.parametrize(
    ("mean", "interval", "critical", "words"),
    [
        (
            0.2,
            None,
            6500,
            "Retain: it lowers the lifelong error by 0.20, until tasks last about 6,500",
        ),
        (
            -0.2,
            [-0.3, -0.1],
            0,
            "Start each task afresh: retaining raises the lifelong error by 0.20.",
        ),
        (0.2, [-0.1, 0.4], None, "no clear difference"),
    ],
)
def test_the_advice(mean, interval, critical, words):
    joint = {"transfer_efficiency": {"mean": mean, "ci95": interval}, "critical_duration": critical}
    assert words in advice({"agents": {"jtl": joint}})


def test_retain_finds_that_opposed_tasks_without_labels_conflict(cli):
    Path("c.yaml").write_text("""
tasks:
  - {name: a, factory: "repertoire.tasks.probes:Cue", score: [0, 1]}
  - {name: b, factory: "repertoire.tasks.probes:Cue", score: [-1, 0], wrappers: ["envs:Negated"]}
env: {continuous: false, flipped: false}
learner: {hidden: [32, 32], rollout: 16, minibatch: 16, epochs: 2, learning_rate: 3e-3}
method: {labels: false}
""")
    status, out, _ = cli("retain", "c.yaml", "--durations", "640,1280", "--pairs", "--no-window")
    assert status == 0
    assert "Start each task afresh" in out
    assert "jtl: Has access to old environments." in out
    assert "As a curriculum: runs/c-retain/order.yaml" in out
    assert "predicted crossing" in Path("runs/c-retain/retain.html").read_text()
    study = repertoire.retain("c.yaml", durations=[640, 1280], pairs=True, window=False)
    assert study["durations"][1]["agents"]["jtl"]["transfer_efficiency"]["mean"] < -0.1
    assert study["instability_transfer"] == pytest.approx(1)
    assert np.sum(study["pairs"]["gaps"]) == pytest.approx(1, abs=0.2)
    ordered = plan("runs/c-retain/order.yaml", "jtl")
    assert [each.task.name for each in ordered.tasks] == study["pairs"]["order"]
