import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from repertoire.methods.masked import BlendedModel
from repertoire.networks.gates import gate, unit
from repertoire.networks.masks import Backbone, LowRank, Mask, PackedMask
from repertoire.networks.mlp import Architecture
from repertoire.studies.perturb import perturbed

CT28 = Architecture(144, (200, 200, 200), {"policy": 3, "value": 1})
TINY = Architecture(5, (7,), {"policy": 3})


def mask(seed=0, architecture=TINY):
    rng = np.random.default_rng(seed)
    backbone = Backbone.draw(architecture, rng)
    return Mask(backbone, {}, backbone.new_scores(rng))


def test_the_backbone_and_scores_are_drawn_as_in_the_paper():
    drawn = mask(architecture=CT28)
    assert sum(layer.size for layer in drawn.scores.values()) == 109_600
    assert np.unique(drawn.backbone.weights["hidden1"]) == pytest.approx([-0.1, 0.1])
    assert np.abs(drawn.scores["hidden0"]).max() == pytest.approx(1 / 12, rel=1e-3)
    assert not drawn.network()(np.zeros((1, 144), np.float32))["policy"].any()


@pytest.mark.parametrize(("continuous", "expected"), [(False, [0, 0, 1]), (True, [0, 0, 3])])
def test_a_gate_passes_gradients_unchanged(continuous, expected):
    values, pull = jax.vjp(lambda scores: gate(scores, continuous), jnp.array([-2.0, 0, 3]))
    assert values.tolist() == expected
    assert pull(jnp.array([5.0, 6, 7]))[0].tolist() == [5, 6, 7]


def test_unit_has_the_identity_as_its_gradient():
    values, pull = jax.vjp(unit, jnp.array([3.0, 4]))
    assert values.tolist() == pytest.approx([0.6, 0.8])
    assert pull(jnp.array([1.0, 2]))[0].tolist() == [1, 2]
    assert not unit(np.zeros(2)).any()


def test_a_blend_and_its_gradient_by_hand():
    backbone = Backbone({"policy": np.array([[2.0, -2.0]], np.float32)})
    own = {"scores": {"policy": np.array([[3.0, -4.0]], np.float32)}, "norm": {}}
    model = BlendedModel(own, backbone, np.float32(0.5), {"policy": np.float32([[0, 0.5]])})
    assert model.stored().scores["policy"][0] == pytest.approx([0.3, 0.1])

    def output(trainable):
        return model.with_trainable(trainable).network()(jnp.array([[1.0, 10.0]]))["policy"][0, 0]

    value, gradient = jax.value_and_grad(output)(own)
    assert value == -18
    assert gradient["scores"]["policy"].tolist() == [[1, -10]]


@given(st.integers(0, 1000), st.floats(0, 3))
def test_exact_packing_never_changes_the_network(seed, threshold):
    full = mask(seed)
    for packed in (PackedMask.ternary(full, threshold, exact=True), PackedMask.binary(full)):
        for name, weight in full.network().weights.items():
            assert np.array_equal(packed.network().weights[name], weight)


def test_the_papers_ternary_form_closes_weak_gates():
    backbone = Backbone({"policy": np.ones((1, 4), np.float32)})
    full = Mask(backbone, {}, {"policy": np.float32([[2, 0.1, -0.1, -2]])})
    paper, exact = (PackedMask.ternary(full, 0.5, exact=flag) for flag in (False, True))
    assert paper.prior()["policy"].tolist() == exact.prior()["policy"].tolist() == [[1, 0, 0, -1]]
    assert paper.network().weights["policy"].tolist() == [[1, 0, 0, 0]]
    assert exact.network().weights["policy"].tolist() == [[1, 1, 0, 0]]
    assert PackedMask.binary(full).prior()["policy"].tolist() == [[1, 1, -1, -1]]


def test_a_change_of_low_rank_survives_storing():
    backbone, rng = mask(architecture=CT28).backbone, np.random.default_rng(0)
    shapes = CT28.shapes.items()
    changes = {n: rng.normal(size=(a, 3)) @ rng.normal(size=(3, b)) for n, (a, b) in shapes}
    stored = LowRank.nearest(backbone, changes, 4)
    for name, change in changes.items():
        assert np.allclose(stored.changes()[name], change)
    factors = jax.tree.leaves(dataclasses.replace(stored, backbone=None))
    assert sum(factor.size for factor in factors) == 1548 * 4


def test_noise_flips_gates_as_the_normal_distribution_predicts():
    # Half the scores are 1 and half 7, so the root mean square is 5.
    scores = np.repeat(np.float32([[1, 7]]), 20_000, axis=0)
    noisy, chosen = perturbed(scores, "lowest", 0.5, 0.2, np.random.default_rng(0))
    assert (scores.flat[chosen] == 1).all()
    assert (noisy[:, 1] == 7).all()
    assert (noisy[:, 0] < 0).mean() == pytest.approx(0.1587, abs=0.01)
