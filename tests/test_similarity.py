import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog

from repertoire.core.catalogue import EMBEDDINGS
from repertoire.core.ring import Ring
from repertoire.similarity import Transitions, cosines, embedding, retrieve, sparsemax
from repertoire.similarity.context import prediction_error, windows
from repertoire.similarity.tracker import Tracker, smooth

vectors = st.lists(st.floats(-50, 50), min_size=1, max_size=12).map(np.array)


def batch(rows=32, seed=0):
    rng = np.random.default_rng(seed)
    states, following = rng.normal(2, 3, (2, rows, 4))
    actions = np.eye(3)[rng.integers(3, size=rows)]
    return Transitions(states, actions, rng.random(rows), following, rng.random(rows) < 0.2)


def reordered(transitions, index):
    return Transitions(*(column[index] for column in transitions))


@pytest.mark.parametrize(
    ("values", "expected"),
    [([0.5, 0.1, -1], [0.7, 0.3, 0]), ([3, 1], [1, 0]), ([2, 2, 2, 2], [0.25] * 4), ([-7], [1])],
)
def test_sparsemax_by_hand(values, expected):
    assert sparsemax(values) == pytest.approx(expected)


@given(vectors, st.floats(-100, 100))
def test_sparsemax_is_the_projection_onto_the_simplex(values, shift):
    weights = sparsemax(values)
    assert weights.sum() == pytest.approx(1)
    assert weights.min() >= 0
    # No corner of the simplex lies in a direction that leads closer to the values.
    assert ((np.eye(len(values)) - weights) @ (values - weights)).max() < 1e-9
    assert sparsemax(values + shift) == pytest.approx(weights, abs=1e-9)


def test_retrieval_by_hand():
    # The mean is 0.5 and the population deviation √0.125.
    z = 0.1 / np.sqrt(0.125)
    assert retrieve([0.9, 0.8, 0.2, 0.1]) == pytest.approx([(1 + z) / 2, (1 - z) / 2, 0, 0])
    assert retrieve([0.9, 0.8, 0.2, 0.1], temperature=0.25) == pytest.approx([1, 0, 0, 0])
    assert retrieve([0.5, 0.5002]) == pytest.approx([0.4, 0.6])
    assert cosines([3, 4], [[3, 4], [-4, 3], [0, 0]]) == pytest.approx([1, 0, 0])


@given(st.integers(0, 1000), st.integers(2, 12))
def test_wasserstein_equals_a_linear_programme_on_unmerged_rows(seed, count):
    data = reordered(batch(6, seed), np.random.default_rng(seed).integers(6, size=count))
    states = (data.states - data.states.mean()) / data.states.std()
    rows = np.column_stack([states, data.actions, data.rewards])
    references = np.random.default_rng(98).random((5, 8))
    cost = ((rows[:, None] - references) ** 2).sum(axis=-1)
    sums = np.vstack([np.kron(np.eye(count), np.ones(5)), np.kron(np.ones(count), np.eye(5))])
    plan = linprog(cost.ravel(), A_eq=sums, b_eq=[1 / count] * count + [1 / 5] * 5).x
    expected = (5 * plan.reshape(count, 5).T @ rows - references).ravel() / np.sqrt(5)
    assert embedding(references=5)(data) == pytest.approx(expected, abs=1e-7)


def test_an_embedding_refuses_what_is_not_finite():
    data = batch()
    data.rewards[3] = np.nan
    with pytest.raises(ValueError, match="rewards"):
        embedding()(data)


def test_the_new_embedding_enters_the_average_unnormalised():
    first = smooth(None, np.array([5.0, 0]), 0.5)
    assert first == pytest.approx([1, 0])
    assert smooth(first, np.array([2.0, 4]), 0.5) == pytest.approx([0.6, 0.8])


@pytest.mark.parametrize("name", [name for name in EMBEDDINGS if "context" not in name])
def test_embeddings_ignore_row_order_and_count(name):
    embed, data = embedding(name), batch()
    shuffled = reordered(data, np.random.default_rng(1).permutation(32))
    assert embed(shuffled) == pytest.approx(embed(data), abs=1e-8)
    assert embed(batch(48)).shape == embed(data).shape
    assert embed(batch(seed=1)) != pytest.approx(embed(data))


def test_frechet_distance_is_that_of_diagonal_gaussians():
    def with_rewards(rewards):
        return embedding("frechet")(batch(2)._replace(rewards=np.array(rewards)))

    # N(1, 1) against N(4, 25)
    assert ((with_rewards([0, 2]) - with_rewards([-1, 9])) ** 2).sum() == pytest.approx(9 + 16)


def test_fisher_embedding_matches_automatic_differentiation():
    fisher = embedding("fisher", width=5)
    data = fisher.prepare(batch())
    parts = fisher.new_parts(data)
    inputs, outcomes = np.split(data.matrix(), [7], axis=1)

    def features(probe, rows):
        return jnp.tanh(jnp.tanh(rows @ probe["first"]) @ probe["second"])

    hidden = np.asarray(features(parts, inputs))
    readout = np.linalg.inv(hidden.T @ hidden + np.eye(5)) @ hidden.T @ outcomes
    error = jax.grad(lambda probe, x, y: ((features(probe, x) @ readout - y) ** 2).sum())
    each = jax.vmap(error, (None, 0, 0))(parts, inputs, outcomes)
    expected = np.concatenate([np.mean(each[n] ** 2, axis=(0, 1)) for n in ("first", "second")])
    assert fisher.embed(parts, data) == pytest.approx(np.sqrt(expected), rel=1e-3)
    assert fisher.learn(parts, data) is parts


def test_the_random_context_repeats_and_the_learned_one_learns():
    assert (embedding("context-random")(batch()) == embedding("context-random")(batch())).all()
    learned = embedding("context-learned")
    data = learned.prepare(batch())
    parts = learned.new_parts(data)
    before = prediction_error(parts["weights"], windows(data))
    for _ in range(50):
        parts = learned.learn(parts, data)
    assert prediction_error(parts["weights"], windows(data)) < 0.8 * before


def test_a_window_is_consecutive_steps_of_one_lane():
    encoder, seen = embedding("context-random"), []
    encoder.embed = lambda parts, data: seen.append(data.rewards) or np.ones(2)
    tracker = Tracker(Ring(150), None)
    tracker.add(batch(200)._replace(rewards=np.arange(200.0)))
    tracker.refresh(encoder, 64, 4, 0.5, np.random.default_rng(0))
    assert (np.diff(seen[0].reshape(4, 16)) == 4).all()
    assert seen[0].min() >= 50
