import sys
import weakref

import gymnasium as gym
import numpy as np
import pytest
from envs import Clock
from training import SMALL_SAC, advance, cues, files, plan, train

from repertoire import Task
from repertoire.core.ring import Ring
from repertoire.core.store import Store


@pytest.mark.parametrize(("ending", "value"), [("truncated", 2), ("terminated", 1)])
def test_critics_bootstrap_through_a_time_limit_only(ending, value):
    env = {"length": 1, "ending": ending, "blind": True, "continuous": True}
    learner = {"discount": 0.5, "initial_temperature": 1e-6, "target_smoothing": 0.05}
    settings = {"steps_per_task": 768, "eval_every": 768, "learner": learner}
    loop = train([Task(Clock, kwargs=env, score=(0, 1))], "scratch", settings, base=SMALL_SAC)
    inputs = np.float32([[0, 1, action] for action in (-0.5, 0, 0.5)])
    for role in ("critic1", "critic2"):
        values = loop.agent.method.models[role].stored()(inputs)["value"]
        assert values.ravel() == pytest.approx([value] * 3, abs=0.1)


def test_the_buffer_holds_no_step_across_a_reset():
    task = Task(Clock, kwargs={"ending": "truncated", "continuous": True}, score=(0, 3))
    rows = train(
        [task], "scratch", {"observation_scale": 1}, base=SMALL_SAC
    ).agent.learner.state.buffer.rows()
    assert (rows["next_inputs"][:, 0] == rows["inputs"][:, 0] + 1).all()
    assert not rows["terminated"].any()


@pytest.mark.parametrize(
    ("method", "steps"),
    [
        ("itl", [0, 0, 128]),
        ("jtl", [384, 256, 128]),
        ("window", [0, 256, 128]),
        ("jtl@equal_steps=true", [235, 107, 42]),
    ],
)
def test_the_buffer_follows_the_active_tasks(method, steps):
    buffer = train(cues(continuous=True), method, base=SMALL_SAC).agent.learner.state.buffer
    assert np.bincount(buffer.rows()["label"]) == pytest.approx(steps, abs=1)


def test_saving_a_buffer_again_writes_only_its_new_part(tmp_path):
    store, rng, buffer = Store(tmp_path), np.random.default_rng(0), Ring(10**6)
    buffer.add({"inputs": rng.random((100_000, 40), np.float32)})
    store.put(buffer)
    before = set(tmp_path.iterdir())
    buffer.add({"inputs": rng.random((1000, 40), np.float32)})
    key = store.put(buffer)
    assert sum(path.stat().st_size for path in set(tmp_path.iterdir()) - before) < 3 * 2**20
    assert np.array_equal(store.get(key).rows()["inputs"], buffer.rows()["inputs"])


def test_sac_refuses_discrete_actions(cli):
    status, _, err = cli("run", "ct8", "--set", "learner.name=sac")
    assert (status, "SAC needs Box actions" in err) == (2, True)


def test_the_scripted_policy_closes_the_window():
    from metaworld.policies import ENV_POLICY_MAP

    env, script = gym.make("repertoire/MetaWorld-v0"), ENV_POLICY_MAP["window-close-v3"]()
    observation, _ = env.reset(seed=0)
    successes, truncated = [], False
    while not truncated:
        action = np.clip(script.get_action(observation), -1, 1).astype(np.float32)
        observation, _, terminated, truncated, info = env.step(action)
        assert not terminated
        assert observation in env.observation_space
        successes.append(info["success"])
    assert (len(successes), successes[0], any(successes)) == (500, 0, True)


@pytest.mark.parametrize("task", ["window-close", "hammer"])
def test_resets_differ_and_reseeding_repeats_them(task):
    env = gym.make("repertoire/MetaWorld-v0", task=task)
    first, again = ([env.reset(seed=seed)[0] for seed in (3, None, None)] for _ in range(2))
    assert np.array_equal(first, again)
    assert len(np.unique(first, axis=0)) == 3


def test_closing_meta_world_frees_its_simulator_at_once():
    env = gym.make("repertoire/MetaWorld-v0").unwrapped
    renderer = weakref.ref(env._simulator.mujoco_renderer)
    env.close()
    assert renderer() is None
    env.close()


def test_amsc_trains_and_resumes_on_meta_world():
    settings = {
        "tasks": "faucet-close,window-close",
        "steps_per_task": 1500,
        "eval_episodes": 1,
        "method.samples": 200,
        "learner": {
            "hidden": [32, 32],
            "iteration_steps": 300,
            "random_steps": 300,
            "update_after": 300,
        },
    }
    whole, broken = (plan("cw10", "amsc", settings, base={}, out=out) for out in "ab")
    loop = advance(whole)
    advance(broken, 7)
    advance(broken)
    assert files(whole) == files(broken)
    assert loop.library.entry("window-close").priors == {"faucet-close": 1}
    assert set(whole.record.protocol.simulators) == {"metaworld", "mujoco", "metaworld tasks"}


def test_without_the_package_the_message_gives_the_install_command(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "metaworld", None)
    status, _, err = cli("run", "cw10")
    assert (status, "pip install '.[metaworld]'" in err, "Traceback" in err) == (2, True, False)


@pytest.mark.parametrize(
    "task", ["push-wall", "stick-pull", "shelf-place", "hammer", "basketball", "push-back"]
)
def test_meta_world_gives_the_observations_rewards_and_info_of_the_package(task):
    from metaworld.env_dict import ALL_V3_ENVIRONMENTS_GOAL_OBSERVABLE
    from metaworld.policies import ENV_POLICY_MAP

    env, script = gym.make("repertoire/MetaWorld-v0", task=task), ENV_POLICY_MAP[f"{task}-v3"]()
    package = ALL_V3_ENVIRONMENTS_GOAL_OBSERVABLE[f"{task}-v3-goal-observable"](seed=0)
    package._freeze_rand_vec, package.seeded_rand_vec = False, True
    grasped = set()
    for seed, steps in (3, 150), (4, 10):
        package.seed(seed)
        observation, _ = package.reset()
        assert env.reset(seed=seed)[0].tolist() == observation.astype(np.float32).tolist()
        for _ in range(steps):
            action = np.clip(script.get_action(observation), -1, 1).astype(np.float32)
            observation, reward, _, _, info = package.step(action)
            ours, *outcome = env.step(action)
            assert ours.tolist() == observation.astype(np.float32).tolist()
            assert outcome == [reward, False, False, info]
            grasped.add(bool(info["grasp_success"]))
    assert grasped == {False, True}
