"""How far `fast-sac` looks: short episodes early on, and a longer horizon where it must survive."""

import numpy as np
import pytest
from envs import Clock
from training import SMALL_FAST, advance, files, plan, train

from repertoire import Task
from repertoire.learners.fast_sac import learner
from repertoire.runs.tables import read_csv

SHORT = {"learner.short_episode_steps": 10}


def clock(length=50, ending="truncated", reward=1.0):
    kwargs = {"length": length, "ending": ending, "reward": reward, "continuous": True}
    return Task(Clock, kwargs=kwargs)


def episode_steps(loop):
    """How far each lane is into its episode."""
    return [int(episode.features[0]) for episode in loop._environments.collectors[0].episodes]


def test_every_lane_but_the_first_is_cut():
    # Each lane takes 16 steps in an iteration, and the first iteration's are random.
    loop = advance(plan([clock()], "scratch", SHORT, base=SMALL_FAST), 3)
    assert episode_steps(loop) == [48, 1, 1, 1]


def test_a_cut_episode_is_bootstrapped_from_its_own_last_observation():
    settings = SHORT | {"observation_scale": 1, "constant_input": False}
    loop = advance(plan([clock()], "scratch", settings, base=SMALL_FAST), 3)
    rows = loop.agent.learner.state.buffer.rows()
    assert (rows["discounts"] > 0).all()
    assert (rows["next_inputs"] > rows["inputs"]).all()


def test_only_whole_episodes_are_reported():
    folder = train([clock()], "scratch", SHORT, base=SMALL_FAST).job.folder
    for table, column in ("training.csv", "return"), ("diagnostics.csv", "episode_length"):
        reported = [float(row[column]) for row in read_csv(folder.path / table) if row[column]]
        assert reported == [50, 50, 50]


@pytest.mark.parametrize(
    ("task", "steps"),
    [(clock(14, "terminated"), 6), (clock(reward=0.0), 48), (clock(reward=-1.0), 48)],
    ids=["terminates", "pays nothing", "only costs"],
)
def test_episodes_stay_whole_in_a_task_that(task, steps):
    loop = advance(plan([task], "scratch", SHORT, base=SMALL_FAST), 3)
    assert episode_steps(loop) == [steps] * 4


def test_episodes_are_whole_again_later_in_the_task(monkeypatch):
    monkeypatch.setattr(learner, "_SHORTENED_STEPS", 128)
    loop = advance(plan([clock()], "scratch", SHORT, base=SMALL_FAST), 3)
    assert episode_steps(loop) == [48, 21, 21, 21]


@pytest.mark.parametrize(
    ("ending", "reward", "discount"),
    [("terminated", 1.0, 0.9), ("truncated", 1.0, 0.5), ("terminated", -1.0, 0.5)],
)
def test_the_survival_discount_is_for_steady_pay_that_a_termination_ends(ending, reward, discount):
    settings = {"learner": {"discount": 0.5, "survival_discount": 0.9, "return_steps": 1}}
    loop = advance(plan([clock(5, ending, reward)], "scratch", settings, base=SMALL_FAST), 2)
    discounts = loop.agent.learner.state.buffer.rows()["discounts"]
    assert np.unique(discounts[discounts > 0]) == pytest.approx([discount])


def test_a_bonus_is_not_steady_pay():
    task, settings = clock(5, "terminated", 0.0), {"learner.survival_discount": 0.995}
    loop = advance(plan([task], "audition-scratch", settings, base=SMALL_FAST), 3)
    state = loop.agent.learner.state
    assert state.buffer.rows()["rewards"].any()
    assert state.gains == 0


def test_a_run_resumes_exactly_while_it_cuts_and_once_it_must_survive():
    settings = SHORT | {"learner.survival_discount": 0.995}
    task = clock(40, "terminated")
    whole, broken = (plan([task], "scratch", settings, base=SMALL_FAST, out=out) for out in "ab")
    advance(whole)
    assert episode_steps(advance(broken, 2)) == [32, 5, 5, 5]
    assert advance(broken, 1).agent.learner.state.must_survive
    advance(broken)
    assert files(whole) == files(broken)
