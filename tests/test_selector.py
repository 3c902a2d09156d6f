"""Telling tasks apart: forecasts, the selector, calibration and consolidation."""

import gymnasium as gym
import numpy as np
import pytest
from training import SMALL_FAST, alike_cues, train

import repertoire
from repertoire import InputError, Library, Task
from repertoire.learning.consolidation import cover
from repertoire.recognition.beliefs import Beliefs, Jury
from repertoire.recognition.evidence import Evidence
from repertoire.recognition.forecast import Verdict
from repertoire.recognition.regression import Regression

GRAVITIES = {"g10": 10.0, "g4": 4.0, "g13": 13.0}
LEARNS = {
    "steps_per_task": 1536,
    "eval_every": 1536,
    "observation_scale": 1,
    "learner": {"learning_rate": 3e-3, "discount": 0.5},
}


def pendulum(name, g):
    return Task("Pendulum-v1", name=name, kwargs={"g": g}, score=(-1200, -150))


@pytest.fixture(scope="module")
def pendulums(tmp_path_factory):
    """Barely trained: recognising a task must not depend on being good at it."""
    tasks = [pendulum(*each) for each in GRAVITIES.items()]
    settings = {"steps_per_task": 128, "eval_every": 128, "eval_episodes": 1}
    out = tmp_path_factory.mktemp("pendulums")
    path = train(tasks, "audition-scratch", settings, base=SMALL_FAST, out=out).library.path
    with pytest.raises(InputError, match=r"'g10' was stored without .* library calibrate"):
        Library.open(path).selector()
    before = [entry.policy for entry in Library.open(path).manifest.tasks]
    library = repertoire.calibrate(path)
    assert [entry.policy for entry in library.manifest.tasks] == before
    return Library.open(path)


def play(selector, env, observation, steps, rewards=True):
    for _ in range(steps):
        observation, reward, *ends, _ = env.step(selector.act(observation))
        selector.observe(reward if rewards else None, observation, *ends)
    return observation


@pytest.mark.parametrize("rewards", [True, False])
@pytest.mark.parametrize("name", GRAVITIES)
def test_it_names_the_task_within_thirty_steps(pendulums, name, rewards):
    selector, env = pendulums.selector(), gym.make("Pendulum-v1", g=GRAVITIES[name])
    for seed in range(3):
        selector.reset()
        assert selector.beliefs == pytest.approx(dict.fromkeys(GRAVITIES, 1 / 3))
        observation = play(selector, env, env.reset(seed=seed)[0], 30, rewards)
        assert (selector.task, selector.beliefs[name] > 0.99) == (name, True)
        assert selector.act(observation) == pendulums.policy(name)(observation)


def test_it_follows_a_change_in_mid_episode(pendulums):
    selector, env = pendulums.selector(), gym.make("Pendulum-v1", g=13.0)
    observation = play(selector, env, env.reset(seed=0)[0], 60)
    env.unwrapped.g = 4.0
    play(selector, env, observation, 20)
    assert selector.task == "g4"


def test_it_says_when_nothing_fits_and_still_acts(pendulums):
    selector, env = pendulums.selector(), gym.make("Pendulum-v1", g=30.0)
    observation = play(selector, env, env.reset(seed=0)[0], 30)
    assert selector.task is None
    assert env.action_space.contains(selector.act(observation))


def test_bad_calls_get_a_message_and_leave_it_usable(pendulums):
    selector, good = pendulums.selector(), np.float32([1, 0, 0])
    with pytest.raises(InputError, match="Call act before"):
        selector.observe(0, good, False, False)
    with pytest.raises(InputError, match=r"shape \(2,\), not \(3,\)"):
        selector.act([0, 1])
    selector.act(good)
    with pytest.raises(InputError, match="holds nan"):
        selector.observe(0, [1, 0, np.nan], False, False)
    selector.observe(0, good, False, False)
    assert sum(selector.beliefs.values()) == pytest.approx(1)


def test_eval_unlabelled_prints_a_confusion_matrix(pendulums, cli):
    status, out, _ = cli("eval", pendulums.path, "--unlabelled", "--episodes", 2)
    header, *rows = (line.split() for line in out.splitlines()[:4])
    assert (status, header[3:6]) == (0, list(GRAVITIES))
    assert [row[3:] for row in rows] == (2 * np.eye(3, 4, dtype=int)).astype(str).tolist()


@pytest.fixture(scope="module")
def three_cues(tmp_path_factory):
    """The third is the first again. The second differs from them in its reward alone."""
    return train(
        alike_cues(3), "audition", LEARNS, out=tmp_path_factory.mktemp("cues")
    ).library.path


def test_tasks_that_differ_only_in_reward_are_told_apart_by_it(three_cues):
    for number, task in enumerate(alike_cues(2)):
        selector, env = Library.open(three_cues).selector(["t0", "t1"]), task.make()
        rewards = []
        for seed in range(10):
            observation, ended = env.reset(seed=seed)[0], False
            while not ended:
                observation, reward, terminated, truncated, _ = env.step(selector.act(observation))
                selector.observe(reward, observation, terminated, truncated)
                ended = terminated or truncated
            rewards.append(reward)
        assert (selector.task, min(rewards[2:])) == (f"t{number}", 1 / 3)


def test_consolidating_shares_only_the_policies_that_do_as_well(three_cues, cli):
    before = Library.open(three_cues).manifest.checksum
    status, out, _ = cli("library", "consolidate", three_cues, "--out", "small")
    assert (status, "2 policies for 3 tasks" in out) == (0, True)
    small = Library.open("small")
    assert small.entry("t2").policy == small.entry("t0").policy != small.entry("t1").policy
    assert [row["score"] for row in repertoire.evaluate(small)] == [1, 1, 1]
    assert small.size() < Library.open(three_cues).size()
    assert Library.open(three_cues).manifest.checksum == before
    status, _, err = cli("library", "consolidate", three_cues, "--out", "small")
    assert (status, "already exists" in err) == (2, True)


def test_the_policy_that_serves_most_is_taken_first():
    serves = {"a": ["a"], "b": ["a", "b"], "c": ["a", "b", "c"], "d": ["d", "a"]}
    assert cover(serves) == {"a": "c", "b": "c", "c": "c", "d": "d"}


@pytest.mark.parametrize(("values", "louder"), [(3, 4), (11, 2.5)])
def test_only_a_calibrated_forecast_doubts_errors_that_are_each_tolerable(values, louder):
    rng, marks = np.random.default_rng(0), np.zeros(2000, np.uint64)

    def steps(noise):
        causes, effects = rng.normal(size=(2, 2000, values + 1))
        return Evidence(causes, noise * effects, marks > 0, marks, marks, marks)

    sample, usual, noisier = steps(1), steps(1), steps(louder)
    calibrated = Regression.fit(sample, calibrated=True)
    assert Regression.fit(sample).judge(noisier).doubt.mean() < 0
    assert calibrated.judge(usual).doubt.mean() < 0.1
    assert calibrated.judge(noisier).doubt.mean() > 0.5


def test_forecasts_with_unequal_numbers_of_cells_judge_together_as_they_do_alone():
    rng, marks = np.random.default_rng(0), np.zeros(2000, np.uint64)
    causes = rng.normal(size=(2000, 4))
    steps = Evidence(causes, np.sin(3 * causes), marks > 0, marks, marks, marks)
    forecasts = [Regression.fit(steps), Regression.fit(steps, calibrated=True)]
    assert forecasts[0].cells.shape[1] < forecasts[1].cells.shape[1]
    together = Jury(forecasts).judge(steps)
    for number, forecast in enumerate(forecasts):
        for joint, alone in zip(together, forecast.judge(steps), strict=True):
            np.testing.assert_allclose(joint[number], alone)


def favouring(task, steps, *, decisively=False):
    is_wrong = np.tile(np.arange(2)[:, None] != task, steps)
    return Verdict(-50.0 * is_wrong, is_wrong & decisively, np.zeros((2, steps)))


def test_a_policy_plays_on_until_its_task_is_implausible_or_contradicted():
    beliefs = Beliefs.even(2)
    acting = []
    for verdict in (
        favouring(1, 20),
        favouring(0, 8),
        favouring(0, 4),
        favouring(1, 20),
        favouring(0, 1, decisively=True),
    ):
        beliefs.update(verdict)
        acting.append(beliefs.acting)
    assert acting == [1, 1, 0, 1, 0]


def test_the_same_task_goes_on_playing_among_more_tasks():
    beliefs = Beliefs.even(2)
    beliefs.update(favouring(1, 20))
    assert beliefs.placed(np.array([False, True, False, True])).acting == 3
