"""Stored policies that look for a rare reward, when none of them has helped in its trials."""

from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
from envs import Clock
from training import SMALL, SMALL_FAST, SMALL_SAC, advance, files, plan, train

from repertoire import Task
from repertoire.methods.scouting import Scouting

QUICK = {"observation_scale": 1, "steps_per_task": 2560, "eval_every": 2560}


class Lever(gym.Env):
    """Pays for pushing. If `rare`, only for an episode with much of it, and only in one of four."""

    observation_space = gym.spaces.Box(0, 1, (1,), np.float32)
    action_space = gym.spaces.Box(-1, 1, (1,))

    def __init__(self, rare):
        self.rare = rare

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.pushes = []
        return np.ones(1, np.float32), {}

    def step(self, action):
        self.pushes.append(float(action[0]))
        over = len(self.pushes) == 8
        pays = over and sum(self.pushes) > 6 and self.np_random.random() < 0.25
        reward = float(pays) if self.rare else self.pushes[-1]
        return np.ones(1, np.float32), reward, over, False, {}


LEVERS = [
    Task(Lever, name="easy", kwargs={"rare": False}, score=(0, 8)),
    Task(Lever, name="rare", kwargs={"rare": True}, score=(0, 1)),
]


def decisions(loop):
    trail = loop.library.entry("rare").notes["trail"]
    return [(each["decision"], each.get("source")) for each in trail]


def turn(scouting, reward):
    """Who took it."""
    acting = scouting.acting
    for _ in range(2):
        assert scouting.acting == acting
        scouting.observe(np.full(4, reward), 8)
    return acting


def test_scouts_alternate_with_the_policy_until_one_of_them_gains():
    scouting = Scouting(["a", "b"], usual=-1)
    rewards = [-1] * 7 + [0, -1, -1, -1, -1]
    assert [turn(scouting, each) for each in rewards][1::2] == list("ababbb")
    assert (scouting.finder, scouting.is_outdone) == ("b", False)


@pytest.mark.parametrize(("own", "is_outdone"), [(0, False), (1, False), (3, True)])
def test_scouts_are_outdone_once_all_have_played_and_the_policy_gains_more(own, is_outdone):
    scouting = Scouting(["a", "b"], usual=0)
    for reward in 9, 1, 9, 2:
        turn(scouting, reward)
        assert not scouting.is_outdone
    assert turn(scouting, own) is None
    assert scouting.is_outdone == is_outdone


@pytest.mark.parametrize("base", [SMALL_FAST, SMALL_SAC], ids=["fast-sac", "sac"])
def test_a_scout_finds_a_reward_that_its_trials_missed(base):
    loop = train(LEVERS, "audition", QUICK, base=base)
    assert ("no candidate helps", None) in decisions(loop)
    assert ("best scout", "easy") in decisions(loop)
    # The second iteration is the new policy's, and the third is the scout's.
    pushes = loop.agent.learner.state.buffer.rows()["actions"].reshape(-1, 64).mean(axis=1)
    assert pushes[1] + 0.1 < pushes[2]


@pytest.mark.parametrize(
    ("method", "base"), [("audition@scouts=0", SMALL_FAST), ("audition", SMALL)]
)
def test_there_are_no_scouts_on_request_or_on_ppo(method, base):
    noted = dict(decisions(train(LEVERS, method, QUICK, base=base)))
    assert "no candidate helps" in noted
    assert not {"best scout", "scouting ended"} & noted.keys()


def test_there_are_no_scouts_where_every_step_pays():
    clock = Task(Clock, name="rare", kwargs={"continuous": True}, score=(3, 4))
    loop = train([replace(clock, name="easy"), clock], "audition", base=SMALL_FAST)
    assert ("no candidate helps", None) in decisions(loop)
    assert ("scouting ended", None) not in decisions(loop)


def test_a_run_that_scouts_resumes_exactly():
    whole, broken = (plan(LEVERS, "audition", QUICK, base=SMALL_FAST, out=out) for out in "ab")
    advance(whole)
    while advance(broken, 7).record.outcome.status != "finished":
        pass
    assert files(broken) == files(whole)
