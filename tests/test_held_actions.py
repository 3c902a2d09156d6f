"""`learner.action_steps`: a policy holds each action wherever it acts."""

import itertools

import gymnasium as gym
import numpy as np
import onnxruntime
import pytest
from envs import Clock
from training import SMALL_FAST, advance, files, plan

import repertoire
from repertoire import Agent, Curriculum, InputError, Library, Task
from repertoire.core.seeds import evaluation_seeds
from repertoire.evaluation.unlabelled import play_unlabelled

HOLD = 4
HELD = {"learner.action_steps": HOLD}
# Ten steps, so that an episode ends in the middle of a hold.
SHORT = Task("Pendulum-v1", name="short", kwargs={"max_episode_steps": 10}, score=(-100, 0))
SETTINGS = SMALL_FAST | {"learner": SMALL_FAST["learner"] | {"action_steps": HOLD}}


def lengths(actions):
    """Of the runs of equal actions."""
    return [len(list(run)) for _, run in itertools.groupby(np.ravel(actions).tolist())]


def episode(act, seed, observe=None):
    env, actions, total, ended = SHORT.make(), [], 0.0, False
    observation, _ = env.reset(seed=seed)
    while not ended:
        actions.append(act(observation))
        observation, reward, terminated, truncated, _ = env.step(actions[-1])
        total, ended = total + reward, terminated or truncated
        if observe:
            observe(reward, observation, terminated, truncated)
    return actions, total


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("held") / "library"
    repertoire.learn(Curriculum([SHORT], **SETTINGS), path, progress=False)
    return path


def test_training_holds_actions_and_learns_from_the_steps_that_chose_them():
    task = Task(Clock, kwargs={"length": 1000, "continuous": True}, score=(0, 1))
    job = plan([task], "scratch", HELD | {"learner.discount": 0.5}, base=SMALL_FAST)
    loop = advance(job, 3)
    rows = loop.agent.learner.state.buffer.rows()
    assert len(rows["rewards"]) == 3 * 64 // HOLD
    # Three rewards are rounded up to a whole hold.
    assert set(rows["rewards"]) == {1 + 0.5 + 0.25 + 0.125}
    assert set(rows["discounts"]) == {0.5**HOLD}


def test_an_agent_holds_its_random_and_its_own_actions_and_is_saved_in_mid_hold(tmp_path):
    env = gym.make("Pendulum-v1")
    settings = {"learner": SETTINGS["learner"], "observation_scale": 1}
    agent = Agent(env.observation_space, env.action_space, "scratch", settings=settings)
    agent.begin_task("swing", steps=640)
    observation, actions = env.reset(seed=0)[0], []
    for step in range(160):
        if step == 129:
            agent.save(tmp_path / "agent")
            agent = Agent.load(tmp_path / "agent")
        actions.append(agent.act(observation))
        observation, reward, *ends, _ = env.step(actions[-1])
        agent.observe(reward, observation, *ends)
    assert lengths(actions) == [HOLD] * 40


def test_an_agents_validation_holds_actions_from_the_start_of_each_episode():
    env, settings = SHORT.make(), {"learner": SETTINGS["learner"]}
    agent = Agent(env.observation_space, env.action_space, "audition", settings=settings)
    agent.begin_task("swing", steps=2560)
    validations = []
    for seed in range(128):
        is_validating = agent._tasks.stream.state.turns.validation is not None
        actions, _ = episode(agent.act, seed, agent.observe)
        validations += [lengths(actions)] * is_validating
    assert len(validations) > 1
    assert all(each == [4, 4, 2] for each in validations)


def test_a_run_that_holds_actions_resumes_exactly():
    whole, broken = (plan([SHORT], "audition", HELD, base=SMALL_FAST, out=out) for out in "ab")
    advance(whole)
    while advance(broken, 3).record.outcome.status != "finished":
        pass
    assert files(whole) == files(broken)


def test_the_policy_the_selector_and_eval_hold_alike(folder):
    library = Library.open(folder)
    policy, selector, trial = (
        library.policy("short"),
        library.selector(),
        library.entry("short").trial,
    )
    seeds = evaluation_seeds(trial.seed, "short", trial.episodes)
    returns = []
    for seed in seeds:
        policy.reset()
        actions, total = episode(policy, seed)
        assert lengths(actions) == [4, 4, 2]
        assert np.array_equal(episode(selector.act, seed, selector.observe)[0], actions)
        returns.append(total)
    (row,) = repertoire.evaluate(library)
    assert row["return"] == library.entry("short").mean_return == pytest.approx(np.mean(returns))
    unlabelled, _ = play_unlabelled(library, ["short"], SHORT, seeds, 100, remember=True)
    assert unlabelled.returns == pytest.approx(returns)


def test_a_batch_and_an_export_choose_anew_and_say_how_long_to_hold(folder, tmp_path):
    library = Library.open(folder)
    library.export("short", tmp_path / "short.onnx")
    session, policy = onnxruntime.InferenceSession(tmp_path / "short.onnx"), library.policy("short")
    assert session.get_modelmeta().custom_metadata_map["action_steps"] == str(HOLD)
    assert policy.action_steps == HOLD
    for observations in np.random.default_rng(0).uniform(-1, 1, (2, 5, 3)).astype(np.float32):
        (exported,) = session.run(None, {"observation": observations})
        assert policy.batch(observations) == pytest.approx(exported, abs=1e-5)


def test_a_task_is_not_trained_further_at_another_pace(folder):
    before = Library.open(folder).manifest.checksum
    with pytest.raises(InputError, match=r"learned with learner\.action_steps=4"):
        repertoire.learn(Curriculum([SHORT], **SMALL_FAST), folder, task="short", more=128)
    assert Library.open(folder).manifest.checksum == before


@pytest.mark.parametrize(
    ("env", "steps", "message"),
    [("CartPole-v1", 2, "is for continuous actions"), ("Pendulum-v1", 3, "must be a multiple")],
)
def test_a_hold_that_cannot_work_is_refused(env, steps, message):
    with pytest.raises(InputError, match=message):
        plan([Task(env)], "scratch", {"learner.action_steps": steps}, base=SMALL_FAST)
