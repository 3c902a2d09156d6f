import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.integrate import trapezoid

from repertoire.analysis import metrics

quick = settings(derandomize=True, max_examples=50, deadline=None, database=None)
curves = st.lists(st.floats(0, 1), min_size=2, max_size=12)


def test_auc_weighs_tasks_equally_whatever_their_evaluations():
    assert metrics.auc([[1.0], [0.0, 0.0, 0.0, 1.0]]) == 0.625


@quick
@given(curves)
def test_area_is_the_trapezoid_rule(curve):
    assert metrics.area(curve) == pytest.approx(trapezoid(curve, np.linspace(0, 1, len(curve))))


def test_forward_transfer_by_hand():
    # Areas 0.75 against 0.25, then 0.25 against 0.5.
    value, left_out = metrics.forward_transfer([[0, 1, 1], [0, 0.5]], [[0, 0, 1], [0.5, 0.5]])
    assert value == pytest.approx((2 / 3 - 1 / 2) / 2)
    assert left_out == 0


def test_forward_transfer_leaves_out_solved_and_short_tasks():
    ours = [[1, 1], [0.5], [1, 1], [0.5, 0.5]]
    reference = [[0.9995, 0.9995], [0.0], [0.998, 0.998], [0, 0]]
    assert metrics.forward_transfer(ours, reference) == (pytest.approx(0.75), 2)
    value, left_out = metrics.forward_transfer(ours[:2], reference[:2])
    assert math.isnan(value)
    assert left_out == 2


@quick
@given(curves.filter(lambda curve: max(curve) < 0.99))
def test_transfer_is_zero_against_itself_and_one_when_perfect(curve):
    assert metrics.task_transfer(curve, curve) == 0
    assert metrics.task_transfer([1.0] * len(curve), curve) == 1


def test_forgetting_counts_from_the_last_score_and_may_be_negative():
    assert metrics.forgetting([[1.0, 0.75], [0.25], [0.5]], [0.0, 0.625, 0.5]) == 0.125


@pytest.mark.parametrize(("evaluations", "used"), [(1, 1), (5, 1), (7, 2), (10, 2), (15, 3)])
def test_early_auc_takes_a_fifth_and_skips_the_first_task(evaluations, used):
    curve = list(range(1, evaluations + 1))
    assert metrics.early_auc([[1000], curve]) == (used + 1) / 2


def test_waits_are_capped_at_each_budget():
    assert metrics.first_positive([10, 20, 30], [0, 0.1, 1]) == 20
    assert metrics.first_positive([10], [0]) is None
    assert metrics.mean_wait([1, 30, None, 500], [100, 100, 200, 70]) == 100


def test_one_task_has_no_early_learning():
    assert math.isnan(metrics.early_auc([[1.0]]))
    assert math.isnan(metrics.mean_wait([5], [10]))


@quick
@given(st.lists(st.integers(-500, 500), min_size=2, unique=True))
def test_rescaling_keeps_order_within_the_unit_interval(returns):
    scores = [metrics.rescale(value, *metrics.return_range(returns)) for value in sorted(returns)]
    assert scores == sorted(set(scores))
    assert scores[0] >= 0
    assert scores[-1] == 1
