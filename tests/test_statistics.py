import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from repertoire.analysis.statistics import bootstrap_interval, compare, sign_flip_test


def test_interval_agrees_with_scipy():
    values = np.random.default_rng(1).normal(size=12)
    expected = stats.bootstrap((values,), np.mean, method="percentile", n_resamples=50_000, rng=5)
    interval = bootstrap_interval(values.tolist())
    assert interval == pytest.approx(tuple(expected.confidence_interval), abs=0.02)
    assert interval == bootstrap_interval(values.tolist())


def test_intervals_of_few_values():
    assert bootstrap_interval([0.3]) is None
    assert bootstrap_interval([0.0, 1.0]) == (0, 1)


def test_seven_seeds_cannot_go_below_one_in_sixty_four():
    assert sign_flip_test([0.1, 0.2, 0.3, 0.1, 0.7, 0.01, 0.3]) == (0.015625, True)


def test_no_difference_is_not_significant():
    assert sign_flip_test([0.0] * 7) == (1, True)
    assert sign_flip_test([0.4]) == (1, True)


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(st.lists(st.integers(-5, 5), min_size=1, max_size=9))
def test_sign_flips_match_counting_in_whole_numbers(tenths):
    # Tenths tie often, and their floating-point sums do not.
    sums = [abs(sum(signed)) for signed in itertools.product(*((x, -x) for x in tenths))]
    expected = sum(total >= abs(sum(tenths)) for total in sums) / len(sums)
    assert sign_flip_test([x / 10 for x in tenths]) == (expected, True)


def test_comparison_agrees_with_scipy():
    ours, theirs = np.random.default_rng(2).normal([[0.5], [0]], size=(2, 10))
    expected = stats.permutation_test((ours - theirs,), np.mean, permutation_type="samples")
    assert compare(ours.tolist(), theirs.tolist()).p == pytest.approx(expected.pvalue)


def test_pairing_removes_what_the_seeds_share():
    assert compare([1.25, 5.25, 9.25], [1, 5, 9]) == (0.25, (0.25, 0.25), 0.25, True)


@pytest.mark.parametrize(("wins", "losses", "exact"), [(25, 11, True), (37, 23, False)])
def test_many_equal_differences_give_the_binomial_test(wins, losses, exact):
    expected = pytest.approx(
        stats.binomtest(wins, wins + losses).pvalue, rel=1e-9 if exact else 0.05
    )
    assert sign_flip_test([0.1] * wins + [-0.1] * losses) == (expected, exact)
