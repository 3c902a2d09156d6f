import contextlib

import jax
import numpy as np
import pytest
from envs import Clock
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from training import SMALL, plan, train

from repertoire import Task
from repertoire.collectors.base import new_state, open_collector
from repertoire.learners.ppo import learner as ppo
from repertoire.learners.ppo import update as ppo_update
from repertoire.learners.ppo.advantages import RewardScale, accumulate, temporal_differences
from repertoire.learners.ppo.repeats import find_repeats
from repertoire.learners.presets import PPO_PRESETS
from repertoire.learners.settings import PPOSettings
from repertoire.methods import DenseModel
from repertoire.networks.distributions import distribution, draw_noise, sampler, sticky
from repertoire.networks.mlp import MLP
from repertoire.runs.tables import read_csv


def turns(loop, count):
    """Train a stopped run for some more iterations, in new episodes of its first task."""
    agent, state = loop.agent, new_state(4, np.random.default_rng(0), tabular=False)
    collector = open_collector(loop.tasks[0], agent.progress.task.adapter, 4, state)
    with contextlib.closing(collector):
        return [agent.learn([*map(collector.collect, agent.behaviours())]) for _ in range(count)]


def test_advantages_by_hand():
    rewards, values, later = np.float32([[1, 2, 3, 4], [1, 1, 1, 1], [1, 10, 20, 2]])[..., None]
    terminal, ended = np.array([[0, 1, 0, 0], [0, 1, 1, 0]], bool)[..., None]
    differences = temporal_differences(rewards, values, later, terminal, 0.5)
    # The second step terminates, the third is truncated, and the rollout stops after the fourth.
    assert differences.ravel().tolist() == [0.5, 1, 12, 4]
    assert accumulate(differences, ended, 0.25).ravel().tolist() == [0.75, 1, 12, 4]


@given(st.integers(0, 1000))
def test_the_return_target_is_the_bootstrapped_discounted_sum(seed):
    rng = np.random.default_rng(seed)
    rewards, values = rng.normal(size=(2, 9, 1)).astype(np.float32)
    ended = rng.random((8, 1)) < 0.3
    differences = temporal_differences(rewards[:8], values[:8], values[1:], ended, 0.9)
    targets = values[:8] + jax.jit(accumulate)(differences, ended, 0.9)
    total = values[8, 0]
    for step in reversed(range(8)):
        total = rewards[step, 0] + 0.9 * total * (not ended[step, 0])
        assert targets[step, 0] == pytest.approx(total, abs=1e-5)


def learned_values(method, env, states, **learner):
    task = Task(Clock, kwargs=env, score=(0, 3))
    settings = {"steps_per_task": 3840, "eval_every": 3840, "observation_scale": 1}
    learner = {"discount": 0.5, "learning_rate": 3e-3, "scale_rewards": False, **learner}
    policy = train([task], method, settings | {"learner": learner}).library.policy("Clock")
    return policy.network(policy.adapter.inputs(np.float32(states)[:, None]))["value"].ravel()


@pytest.mark.parametrize(("method", "tolerance"), [("finetune", 0.05), ("scratch", 0.2)])
def test_values_are_discounted_to_the_end_of_the_episode(method, tolerance):
    # A mask needs width to be precise.
    learned = learned_values(method, {}, [0, 1, 2], hidden=[200, 200], learning_rate=1e-3)
    assert learned == pytest.approx([1.75, 1.5, 1], abs=tolerance)


@pytest.mark.parametrize(
    ("ending", "bootstrap", "value"),
    [("truncated", True, 2), ("truncated", False, 1), ("terminated", True, 1)],
)
def test_only_a_time_limit_is_bootstrapped_through(ending, bootstrap, value):
    env = {"length": 1, "ending": ending, "blind": True}
    learned = learned_values("finetune", env, [0], bootstrap_truncation=bootstrap)
    assert learned == pytest.approx([value], abs=0.05)


def test_truncation_bootstraps_from_the_true_last_observation():
    task = Task(Clock, kwargs={"ending": "truncated"}, score=(0, 3))
    settings = {"observation_scale": 1, "constant_input": False, "learner.scale_rewards": False}
    loop = train([task], "finetune", settings, iterations=0)
    # The value is the observation itself: 3 at the end, and 0 after the reset.
    identity = MLP({"policy": np.zeros((2, 1), np.float32), "value": np.ones((1, 1), np.float32)})
    loop.agent.method.models["actor"] = DenseModel.of(identity)
    (turn,) = turns(loop, 1)
    experience, rows = turn.experience, turn.rows
    assert (experience.next_features == experience.features + 1).all()
    assert rows.target[experience.truncated.ravel()] == pytest.approx(1 + 0.99 * 3)


def test_the_paper_preset_steps_as_pytorchs_rmsprop():
    optimiser = ppo_update._optimisers(PPOSettings(**PPO_PRESETS["paper"]), DenseModel({}))(
        "scores"
    )
    gradient = np.float32([2, 1e-8])
    update, _ = optimiser.update(gradient, optimiser.init(gradient))
    assert update == pytest.approx(-1.5e-4 * gradient / (0.1 * gradient + 1e-8), rel=1e-4)


def test_presets_and_their_precedence():
    paper = plan("mg16", settings={"tasks": "Identity-R2"}, base={}).design.learner_settings
    assert (paper.epochs, paper.minibatch, paper.learning_rate) == (4, 64, 6e-4)
    assert (paper.entropy_weight, paper.bootstrap_truncation, paper.clip) == (0.01, False, 0.1)
    assert (
        plan("ct8", "amsc@learner.epochs=8", {"learner.epochs": 3}).design.learner_settings.epochs
        == 8
    )
    assert plan(["CartPole-v1"], base={}).design.learner_settings == PPOSettings()


@pytest.mark.parametrize("method", ["amsc", "scratch", "finetune"])
def test_one_compilation_serves_a_whole_curriculum(method):
    compiled = []

    def count(event, *_, fun_name=None, **__):
        # JAX compiles `stage`, which does nothing, to move an array of a new shape.
        compiled.append(
            event.endswith("jaxpr_to_mlir_module_duration") and fun_name != "jit(stage)"
        )

    settings = {
        "tasks": "A-D2,B-D2,A-D5,C-D8",
        "method": {"samples": 16} if method == "amsc" else {},
    }
    jax.clear_caches()
    jax.monitoring.register_event_duration_secs_listener(count)
    try:
        train("ct28", method, settings, iterations=SMALL["steps_per_task"] // 64)
        assert sum(compiled) >= 2
        compiled.clear()
        train("ct28", method, settings)
    finally:
        jax.monitoring.unregister_event_duration_listener(count)
    assert sum(compiled) == 0


@pytest.mark.parametrize("method", ["amsc", "clear", "componet"])
def test_running_each_distinct_observation_once_changes_no_update(method, monkeypatch):
    settings = {"tasks": "A-D2,A-D3", "learner": {"minibatch": 64, "optimiser": "adam"}}
    found, real = [], ppo.find_repeats
    monkeypatch.setattr(ppo, "find_repeats", lambda *a: found.append(real(*a)) or found[-1])
    once = train("ct28", method, settings, out="once")
    assert all(repeats.distinct.shape == (2, 16) for repeats in found)
    monkeypatch.setattr(ppo, "find_repeats", lambda *_: None)
    every = train("ct28", method, settings, out="every")
    ours, plain = (
        [float(row["gradient_norm"]) for row in read_csv(loop.job.folder.path / "training.csv")[:3]]
        for loop in (once, every)
    )
    assert ours == pytest.approx(plain, rel=1e-3)


@given(st.lists(st.integers(0, 60), min_size=128, max_size=128), st.integers(1, 61))
def test_repeats_give_every_row_its_own_observation(numbers, kinds):
    shown, order = np.array(numbers) % kinds, np.random.default_rng(0).permutation(128)
    if repeats := find_repeats(shown, order := order.reshape(2, 64)):
        given = np.take_along_axis(shown[repeats.distinct], repeats.copies, axis=1)
        assert (given == shown[order]).all()
    else:
        assert max(len(set(shown[rows])) for rows in order) > 48


def test_rewards_are_scaled_alike_whatever_their_units():
    ended = np.arange(40)[:, None] % 10 == 9
    small, large = (RewardScale(np.zeros(1))(np.full((40, 1), r), ended, 0.9) for r in (1e-4, 1e4))
    assert small == pytest.approx(large)
    assert not RewardScale(np.zeros(1))(np.zeros((40, 1)), ended, 0.9).any()


def test_sticky_noise_repeats_within_a_lane_and_keeps_its_distribution():
    noise = np.random.default_rng(0).normal(size=(5000, 2, 3))
    held = sticky(noise, 0.8, np.random.default_rng(1))
    assert (held[1:] == held[:-1]).mean(axis=0) == pytest.approx(np.full((2, 3), 0.8), abs=0.02)
    assert np.isin(held[:, 0], noise[:, 0]).all()
    assert held.std() == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize(("ending", "changes"), [("truncated", 0.1), ("terminated", 0.5)])
def test_actions_persist_only_while_nothing_happens(ending, changes):
    task = Task(Clock, kwargs={"ending": ending, "blind": True}, score=(0, 3))
    loop = train([task], "finetune", {"steps_per_task": 640, "observation_scale": 1}, iterations=2)
    actions = [turn.experience.actions for turn in turns(loop, 4)]
    assert np.abs(np.diff(actions, axis=1)).mean() == pytest.approx(changes, abs=0.1)


@pytest.mark.parametrize(
    "allowed", [[[True, True, False], [True, False, False]], [True, True, False]]
)
def test_numpy_samples_the_actions_that_jax_would(allowed):
    rng, allowed = np.random.default_rng(0), np.array(allowed)
    outputs = rng.normal(size=(20, 4, allowed.size)).astype(np.float32)
    log_std, noise = np.float32([-1, 0.5, 0]), draw_noise(rng, (20, 4), allowed)
    ours = np.concatenate(list(map(sampler(log_std, allowed, noise), range(20), outputs)))
    policy = distribution(np.concatenate(outputs), log_std, allowed[None])
    assert ours == pytest.approx(np.asarray(policy.sample(np.concatenate(noise))), abs=1e-6)


def test_distributions_ignore_what_a_task_lacks():
    allowed = np.array([[[True, True, False], [True, False, False]]])
    discrete = distribution(np.log(np.float32([[1, 3, 99, 5, 6, 7]])), None, allowed)
    assert discrete.log_probability(np.array([[1, 0]])) == pytest.approx([np.log(0.75)])
    assert discrete.entropy() == pytest.approx([stats.entropy([1, 3])])
    normal = distribution(
        np.float32([[1, 9]]), np.log(np.float32([2, 5])), np.array([[True, False]])
    )
    assert normal.log_probability(np.float32([[0, 0]])) == pytest.approx(
        [stats.norm(1, 2).logpdf(0)]
    )
    assert normal.entropy() == pytest.approx([stats.norm(1, 2).entropy()])
    action, log_probability = normal.squashed_sample(np.float32([[-0.25, 3]]))
    assert action[0] == pytest.approx([np.tanh(0.5), 0])
    expected = stats.norm(1, 2).logpdf(0.5) - np.log(1 - np.tanh(0.5) ** 2)
    assert log_probability == pytest.approx([expected], abs=1e-5)
