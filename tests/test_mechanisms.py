"""What is particular to each method. `test_contract` has what they all share."""

import json
from pathlib import Path

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from training import SMALL_SAC, cues, files, plan, train

from repertoire import InputError
from repertoire.learners.model import Minibatch, Rows
from repertoire.methods import Embedder, Iteration
from repertoire.methods.baselines.cka import with_vector
from repertoire.methods.baselines.clear import CloningModel, likeness
from repertoire.methods.baselines.ewc import fisher
from repertoire.methods.baselines.memory import TopRows
from repertoire.methods.baselines.mosaic import starting_shares
from repertoire.methods.baselines.owl import OWLSettings, credit
from repertoire.methods.baselines.sane import most_hopeful
from repertoire.methods.dense import DenseModel
from repertoire.networks.columns import Chain
from repertoire.networks.distributions import distribution
from repertoire.networks.mlp import MLP

INPUTS = np.random.default_rng(0).normal(size=(20, 4)).astype(np.float32)


def at_start_of(number, method, settings=None, count=3, **options):
    """A run that has begun task `number`, from 0, and not yet trained on it."""
    return train(cues(count), method, settings, iterations=2 * number, **options)


def outputs(stored):
    return stored.network()(INPUTS)["policy"]


def same_tree(first, second):
    return jax.tree.all(jax.tree.map(np.array_equal, first, second))


class Blind(Embedder):
    def track(self, *_):
        pass


def tenth_iteration(resets, experience=None):
    return Iteration(10, 640, experience, None, resets.extend, update=None, validate=None)


def retrieve_with(name, similarities, settings=None):
    """The method after one retrieval among three finished tasks with these similarities."""
    method = at_start_of(3, name, settings, count=4).agent.method
    method.embedder, iteration = Blind(), tenth_iteration([])
    method.similarities()
    method.similarities = lambda: dict(zip(["t0", "t1", "t2"], similarities, strict=True))
    method.again = lambda: method.after_iteration(iteration)
    method.again()
    return method


CLOSE = [0.9, 0.8, 0.1]
BEST = (1 + 0.1 / np.std(CLOSE)) / 2


@pytest.mark.parametrize(
    ("name", "shares"),
    [
        ("amsc", {"t3": 1 / 3, "t0": 2 / 3 * BEST, "t1": 2 / 3 * (1 - BEST)}),
        ("amsc-no-l2", {"t3": 1 / 3, "t0": 2 / 3 * BEST, "t1": 2 / 3 * (1 - BEST)}),
        ("amsc-learned", {"t3": 1 / 3, "t0": 2 / 3 * BEST, "t1": 2 / 3 * (1 - BEST)}),
        ("amsc-uniform", {"t3": 1 / 3, "t0": 1 / 3, "t1": 1 / 3}),
        ("amsc-top1", {"t3": 1 / 3, "t0": 2 / 3}),
        ("amsc-oracle", {"t3": 1 / 3, "t1": 1 / 6, "t2": 1 / 2}),
    ],
)
def test_amsc_and_its_ablations_compose_by_equation_9(name, shares):
    measured = {"t0": {}, "t1": {}, "t2": {}, "t3": {"t0": -0.5, "t1": 0.1, "t2": 0.3}}
    Path("t.json").write_text(json.dumps({"format": 1, "transfer": measured}))
    method = retrieve_with(name, CLOSE, {"method.transfer": "t.json"} if "oracle" in name else {})
    scores = {t: method.setup.library.stored(t).scores["hidden1"] for t in ("t0", "t1", "t2")}
    scores["t3"] = method.models["actor"].trainable["scores"]["hidden1"]
    norm = (lambda _: 1) if name == "amsc-no-l2" else np.linalg.norm
    expected = sum(share * scores[task] / norm(scores[task]) for task, share in shares.items())
    assert np.allclose(method.policy().scores["hidden1"], expected, atol=1e-6)
    assert next(iter(method.mixing().values())) == pytest.approx(shares)


def test_once_keeps_its_first_retrieval_and_random_deals_the_same_weights():
    assert retrieve_with("amsc-once", CLOSE).again() is None
    method = retrieve_with("amsc-random", CLOSE, None)
    dealt = np.array([method.again().weights for _ in range(30)])
    assert np.allclose(np.sort(dealt), [0, 1 - BEST, BEST])
    assert set(dealt.argmax(axis=1)) == {0, 1, 2}


def test_composed_lora_mixes_products_without_normalising():
    method = retrieve_with("amsc-lora", [0.9, 0.1, 0.1])
    expected = method.setup.library.stored("t0").changes()["hidden1"] / 2
    assert np.allclose(method.models["actor"].changes()["hidden1"], expected, atol=1e-7)


def test_fine_tuning_is_unchanged_by_a_boundary():
    loop = at_start_of(1, "finetune")
    assert same_tree(loop.agent.method.policy(), loop.library.stored("t0"))
    assert loop.agent.learner.state.optimiser.keys() == {"trunk", "heads"}
    assert at_start_of(1, "amsc", out="other").agent.learner.state.optimiser == {}


@pytest.mark.parametrize(("name", "shares"), [("mask-blc", [2, 1, 1]), ("mask-lc", [1, 1, 1])])
def test_starting_shares_are_trained_layer_by_layer(name, shares):
    start = dict(zip(["t2", "t0", "t1"], np.divide(shares, sum(shares)), strict=True))
    assert at_start_of(2, name).agent.method.mixing()["policy"] == pytest.approx(start)
    method = train(cues(), name).agent.method
    assert method.mixing()["policy"] != method.mixing()["hidden0"] != start
    live = method.models["actor"].network()(INPUTS)["policy"]
    assert np.allclose(outputs(method.setup.library.stored("t2")), live, atol=1e-6)


def test_on_sac_mask_lc_has_continuous_masks_on_the_critics_too():
    method = train(cues(2, continuous=True), "mask-lc", base=SMALL_SAC).agent.method
    assert {"critic1/value", "critic2/hidden0", "log_std"} <= method.mixing().keys()
    assert all(model.stored().continuous for model in method.models.values())


def test_mosaic_shares_by_hand():
    assert starting_shares(0.5, [0.7, 0.7], 1e-3) == [0.75, 0.125, 0.125]
    assert starting_shares(-3, [0, 0.003], 1e-3) == pytest.approx([0.5, 0.125, 0.375])


@pytest.mark.parametrize(("name", "chosen"), [("mosaic", ["t1"]), ("mosaic-no-gate", ["t0", "t1"])])
def test_only_mosaic_without_its_gate_admits_an_equal_source(name, chosen):
    loop = at_start_of(3, name, count=4)
    method, reset = loop.agent.method, []
    for task, performance in (("t0", 0.5), ("t1", 0.6), ("t2", 0.9)):
        loop.library.entry(task).notes["performance"] = performance
    method.performance, method.embedder, method._measure = 0.5, Blind(), id
    method.similarities = lambda: {"t0": 0.5, "t1": 0.9, "t2": 0.49}
    iteration = tenth_iteration(reset)
    method.after_iteration(iteration)
    composed = method.policy().scores
    method.after_iteration(iteration)
    assert (method.mixture.sources, reset) == (chosen, ["mixing"] * 2)
    assert same_tree(method.models["actor"].trainable["scores"], composed)


def rows_of(values):
    return Rows(*[np.asarray(values)] * len(Rows._fields))


@given(st.lists(st.lists(st.floats(0, 1), min_size=1, max_size=9), min_size=1, max_size=6))
def test_episodic_memory_is_the_top_of_the_stream(batches):
    memory = TopRows.of(5)
    for keys in batches:
        memory.offer(rows_of(keys), np.array(keys))
    everything = [key for keys in batches for key in keys]
    assert sorted(memory.kept.rows()["value"]) == sorted(everything)[-5:]


def test_a_reservoir_holds_equal_shares_and_surprise_the_largest_errors():
    method = at_start_of(0, "ser-reservoir", {"method.episodic": 3000}).agent.method
    for task in np.repeat([0, 1, 2], 10):
        rows = rows_of(np.full(1000, task))
        method.episodic.offer(rows, method.keys(rows))
    assert np.bincount(method.episodic.kept.rows()["value"]) == pytest.approx([1000] * 3, rel=0.1)
    method = train(cues(), "ser-surprise", {"method.episodic": 9}, out="other").agent.method
    assert sorted(method.episodic.kept.rows()["key"]) == sorted(method.fifo.rows()["surprise"])[-9:]


def test_cloning_is_zero_until_the_network_changes_and_is_from_old_to_new():
    allowed, old = np.ones((1, 1, 2), bool), np.log(np.float32([[0.5, 0.5]]))
    rows = rows_of([1.0])._replace(policy=old, allowed=allowed)

    def cloning(logits, value):
        batch = Minibatch(
            rows,
            {"value": np.float32([[value]])},
            distribution(logits, None, allowed),
            0,
            np.ones(1),
        )
        return CloningModel({}, 0.01, 0.005).extra_loss(batch)

    assert cloning(old, 1) == 0
    expected = 0.01 * (0.5 * np.log(0.5 / 0.9) + 0.5 * np.log(0.5 / 0.1)) + 0.005 * 4
    assert cloning(np.log(np.float32([[0.9, 0.1]])), 3) == pytest.approx(expected)


def test_clear_without_replay_is_fine_tuning():
    plain, none, usual = (
        train(cues(2), m).agent.method.policy()
        for m in ("finetune", "clear@replay_ratio=0", "clear")
    )
    assert np.allclose(outputs(plain), outputs(none), atol=1e-7)
    assert not np.allclose(outputs(plain), outputs(usual), atol=1e-5)


def test_sdw_runs_from_clears_settings_to_its_least_weights():
    probe = np.array([1.0, 2]), np.array([0.5, 0.5]), 0.3
    assert likeness(probe, probe, 2) == pytest.approx(1)
    assert likeness(probe, (-probe[0], np.array([1.0, 0]), 1.3), 2) == pytest.approx(0.3**2)
    method = at_start_of(0, "sdw").agent.method
    for similarity, expected in ((1, (1, 0.01, 0.005)), (0, (0.8, -1e-4, -1e-4))):
        method.weigh(similarity)
        model = method.models["actor"]
        assert (method.ratio, model.policy_weight, model.value_weight) == pytest.approx(expected)


@pytest.mark.parametrize("batch", [1, 3, 64])
def test_fisher_squares_each_samples_gradient(batch):
    # At even odds each logit's gradient is ±½ times the input, whichever action was drawn.
    model = DenseModel.of(MLP({"policy": np.zeros((2, 4), np.float32)}))
    noise = np.random.default_rng(0).gumbel(size=(20, 1, 2)).astype(np.float32)
    found = fisher(model, INPUTS, noise, None, np.ones((1, 2), bool), batch)
    assert np.allclose(found["heads"].weights["policy"], (INPUTS**2).mean(axis=0) / 4)


def test_the_ewc_penalty_is_zero_at_its_anchor_and_quadratic_around_it():
    method = at_start_of(1, "ewc").agent.method
    model = method.models["actor"]
    assert model.penalty() == 0
    moved = model.with_trainable(jax.tree.map(lambda weights: weights + 0.1, model.trainable))
    total = sum(leaf.sum() for leaf in jax.tree.leaves(method.importance))
    assert total > 0
    assert moved.penalty() == pytest.approx(500 * total * 0.01, rel=1e-3)


def test_owls_bandit_finds_the_head_that_fits_and_old_heads_never_change():
    scores = credit(np.zeros(3), np.array([0, 1, -1]), OWLSettings())
    assert scores == pytest.approx([44, 0.88, 0.88])
    before, after = (
        at_start_of(1, "owl").library.stored("t0"),
        train(cues(), "owl").library.stored("t0"),
    )
    assert np.array_equal(before.weights["policy"], after.weights["policy"])
    assert not np.array_equal(before.weights["hidden0"], after.weights["hidden0"])


def test_sane_clones_the_module_that_hopes_the_most():
    def module(value, uncertainty):
        return lambda _: {"value": np.array(value), "uncertainty": np.array(uncertainty)}

    assert most_hopeful({"sure": module(1, 0.1), "unsure": module(1, -0.5)}, None, 1) == "unsure"
    loop = at_start_of(2, "sane")
    assert same_tree(loop.agent.method.policy(), loop.library.stored(loop.agent.method.parent))
    with pytest.raises(InputError, match="needs 3 modules"):
        plan(cues(), "sane@max_modules=2")


def test_cka_starts_from_the_first_policy_and_merges_duplicates_first():
    loop = at_start_of(1, "cka-rl")
    assert np.array_equal(outputs(loop.agent.method.policy()), outputs(loop.library.stored("t0")))
    pool = np.float32([[0, 0], [1, 0], [0, 1]])
    assert with_vector(pool, np.float32([3, 0]), 3).tolist() == [[0, 0], [0, 1], [2, 0]]
    assert len(with_vector(pool, np.float32([3, 0]), 4)) == 4


def test_componet_without_its_correction_reproduces_the_first_unit():
    loop = at_start_of(1, "componet")
    first, second = loop.agent.method.policy().parts
    second.correction.weights["policy"] = 0 * second.correction.weights["policy"]
    assert np.array_equal(outputs(Chain((first, second))), outputs(Chain((first,))))


def test_prognets_second_column_reads_the_first_which_is_stored_once():
    library = train(cues(), "prognet").library
    first, second = library.stored("t1").parts
    assert first is library.stored("t2").parts[0]
    moved = jax.tree.map(lambda weights: weights + 0.1, first)
    assert not np.allclose(outputs(Chain((moved, second))), outputs(library.stored("t1")))


def test_packnet_shares_each_layer_equally_and_owned_weights_stay_put():
    method = train(cues(4), "packnet", {"steps_per_task": 320}).agent.method
    first, last = map(method.setup.library.stored, ["t0", "t3"])
    for name, owners in method.owners.items():
        assert np.bincount(owners.ravel()).tolist() == [owners.size // 4] * 4
        assert np.array_equal(first.weights[name], last.weights[name] * (owners == 0))
        assert np.array_equal(first.biases[name], last.biases[name])


@pytest.mark.parametrize("options", [{}, {"base": SMALL_SAC}], ids=["ppo", "sac"])
def test_a_wide_window_is_jtl_and_a_window_of_one_with_resets_is_itl(options):
    def learned(method):
        return train(cues(continuous=bool(options)), method, **options)

    assert (
        files(learned("window@window=3").job)["training.csv"]
        == files(learned("jtl").job)["training.csv"]
    )
    alone = learned("window@window=1@reset=true@labels=false").agent.method.policy()
    assert same_tree(alone, learned("itl").agent.method.policy())
