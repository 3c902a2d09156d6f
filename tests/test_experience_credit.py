import itertools
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from repertoire.experience import (
    ContinualMetaLearner,
    CounterfactualExperience,
    ExperienceEngine,
    ExperienceStore,
    ReplayLab,
    Trace,
    TraceStep,
)


def trace_of(*steps):
    """A trace of (kind, payload) steps, whose ids are their positions."""
    return Trace("trace", [TraceStep(str(index), *step) for index, step in enumerate(steps)])


def total(steps):
    return 1 + sum(step.payload for step in steps)


def test_steps_that_score_only_together_share_the_credit_and_sort_by_id():
    trace = Trace("trace", [TraceStep("z", "tool"), TraceStep("y", "tool")])
    result = ReplayLab(lambda steps: float(len(steps) == 2)).attribute(trace)
    credits = [(each.step.step_id, each.credit, each.share) for each in result.credits]
    assert credits == [("y", 0.5, 0.5), ("z", 0.5, 0.5)]


def test_shares_are_zero_without_gain():
    result = ReplayLab(total).attribute(trace_of(("a", -1), ("a", 1)))
    assert [(each.credit, each.share) for each in result.credits] == [(1, 0), (-1, 0)]


@pytest.mark.parametrize(
    ("count", "options", "method", "orderings"),
    [(7, {}, "exact", 5040), (8, {}, "sampled", 64), (3, {"exact_limit": 0}, "exact", 6)],
)
def test_subsets_keep_their_order_and_are_evaluated_once(count, options, method, orderings):
    seen = []

    def evaluate(steps):
        seen.append(tuple(step.payload for step in steps))
        return len(steps)

    trace = trace_of(*[("a", index) for index in range(count)])
    result = ReplayLab(evaluate, **options).attribute(trace)
    assert (result.method, result.orderings) == (method, orderings)
    assert len(seen) == len(set(seen))
    assert all(list(subset) == sorted(subset) for subset in seen)


def test_sampled_orderings_are_distinct():
    # Whichever step comes first earns 1, and each is first in two of the six orderings.
    lab = ReplayLab(lambda steps: min(len(steps), 1), exact_limit=0, permutations=5)
    result = lab.attribute(trace_of(*[("a",)] * 3))
    assert [each.credit for each in result.credits] == [0.4, 0.4, 0.2]


@settings(derandomize=True, max_examples=15, deadline=None)
@given(st.lists(st.floats(-5, 5), min_size=16, max_size=16), st.integers(0, 99))
def test_credits_follow_the_definition_and_sum_to_the_gain(table, seed):
    def evaluate(steps):
        return table[sum(step.payload for step in steps)]

    trace = trace_of(*[("a", 2**index) for index in range(4)])
    for each in ReplayLab(evaluate).attribute(trace).credits:
        heads = [order[: order.index(each.step)] for order in itertools.permutations(trace.steps)]
        rises = [evaluate([*head, each.step]) - evaluate(head) for head in heads]
        assert each.credit == pytest.approx(np.mean(rises))

    lab = ReplayLab(evaluate, exact_limit=2, permutations=3, seed=seed)
    sampled = lab.attribute(trace)
    assert sum(each.credit for each in sampled.credits) == pytest.approx(table[15] - table[0])
    assert lab.attribute(trace) == sampled


def test_bad_traces_and_scores_are_refused():
    with pytest.raises(ValueError, match="'x' is repeated"):
        Trace("trace", [TraceStep("x", "a"), TraceStep("x", "b")])
    with pytest.raises(ValueError, match="evaluate must be finite"):
        ReplayLab(lambda steps: math.nan).attribute(trace_of(("a",)))
    with pytest.raises(TypeError, match="callable"):
        ReplayLab(3)


def counterfactual(**options):
    engine = ExperienceEngine(ContinualMetaLearner(["a", "b"], 1), ExperienceStore())
    return CounterfactualExperience(ReplayLab(total), engine, lambda step: step.kind, **options)


@pytest.mark.parametrize(("min_credit", "rewards"), [(None, {"a": 9, "b": -3}), (3, {"a": 9})])
def test_credits_are_summed_per_action(min_credit, rewards):
    source = counterfactual(min_credit=min_credit)
    record, credits = source.ingest(trace_of(("a", 3), ("b", -3), ("a", 6)), [0.5])
    assert (record.run_id, record.features, record.rewards) == ("trace", (0.5,), rewards)
    assert record.metadata == {
        "method": "exact",
        "empty_score": 1,
        "full_score": 7,
        "orderings": 6,
        "gain": 6,
    }
    assert [each.credit for each in credits] == [6, 3, -3]
    assert source.engine.store.records == (record,)
    assert source.engine.learner.trail == ()


@pytest.mark.parametrize(
    ("steps", "features", "options", "message"),
    [
        ([], [1], {}, "no steps"),
        ([("a", 1)], [1, 2], {}, "dimension 1"),
        ([("a", 0)], [1], {"require_positive_gain": True}, "positive gain"),
        ([("c", 1)], [1], {}, "Unknown action 'c'"),
        ([("c", 1)], [1], {"min_credit": 2}, "min_credit"),
    ],
)
def test_a_refused_trace_stores_nothing(steps, features, options, message):
    source = counterfactual(**options)
    with pytest.raises(ValueError, match=message):
        source.ingest(trace_of(*steps), features)
    assert source.engine.store.records == ()
