"""Actions that are legal only in some states, and MultiBinary actions."""

import gymnasium as gym
import numpy as np
import onnxruntime
import pytest
from envs import Seats
from training import SMALL, SMALL_FAST, advance, files, plan, train

import repertoire
from repertoire import Agent, InputError, Task
from repertoire.tasks.actions import ActionLayout
from repertoire.tasks.adapter import Adapter, Sizes
from repertoire.tasks.observations import ObservationLayout
from repertoire.tasks.scaling import Scaling


def seats(by="info", name="seats"):
    return Task(Seats, name=name, kwargs={"by": by}, score=(0, 4))


@pytest.mark.parametrize(
    ("by", "method", "base"),
    [("info", "clear", SMALL), ("method", "owl", SMALL), ("info", "audition", SMALL_FAST)],
)
def test_no_illegal_action_is_ever_taken(by, method, base):
    # The environment raises at one.
    tasks = [seats(by, "a"), seats(by, "b")]
    whole, broken = (plan(tasks, method, {"steps_per_task": 192}, base=base, out=o) for o in "xy")
    library = advance(whole).library
    advance(broken, 1)
    advance(broken)
    assert files(broken) == files(whole)
    assert [row["return"] for row in repertoire.evaluate(library)] == [4, 4]


def test_a_stored_policy_and_its_export_take_a_mask():
    library, free = train([seats()], "scratch").library, np.ones((4, 4), np.int8)
    policy, masks = library.policy("seats"), np.eye(4, dtype=bool)
    assert [policy(free[0], mask=mask) for mask in masks] == [0, 1, 2, 3]
    assert policy.batch(free, masks).tolist() == [0, 1, 2, 3]
    library.export("seats", "policy.onnx")
    model = onnxruntime.InferenceSession("policy.onnx")
    assert model.run(None, {"observation": free, "action_mask": masks})[0].tolist() == [0, 1, 2, 3]
    assert model.run(None, {"observation": free})[0].tolist() == [policy(free[0])] * 4
    for mask, message in ([0] * 4, "no legal action"), ([1] * 3, "should be 4 values of 0 or 1"):
        with pytest.raises(InputError, match=message):
            policy(free[0], mask=mask)


def test_an_agent_follows_the_masks_in_info():
    env, total = Seats(), 0
    agent = Agent(env.observation_space, env.action_space, settings={"learner": SMALL["learner"]})
    agent.begin_task("seats", steps=400)
    for _ in range(100):
        observation, _ = env.reset()
        for _ in range(4):
            observation, reward, *rest = env.step(agent.act(observation))
            agent.observe(reward, observation, *rest)
            total += reward
    assert total == 400


class Strict(gym.Wrapper):
    def step(self, action):
        assert self.unwrapped.action_mask(self.unwrapped.s)[action]
        return super().step(action)


TAXI = next(name for name in gym.registry if name.startswith("Taxi-"))


def test_taxi_takes_only_legal_actions():
    loop = train([Task(TAXI, name="taxi", wrappers=[Strict])], "scratch")
    # An illegal pick-up or drop-off costs 10.
    assert loop.library.entry("taxi").mean_return >= -200


def test_a_run_that_began_without_masks_goes_on_without_them():
    tasks, unmasked = [Task(TAXI, name="taxi")], {"action_masks": False}
    whole = plan(tasks, "scratch", unmasked, out="whole")
    advance(whole)
    advance(plan(tasks, "scratch", unmasked), 1)
    resumed = advance(plan(tasks, "scratch")).job
    assert not resumed.tasks[0].adapter.actions.masked
    assert files(resumed) == files(whole)


def test_a_mask_covers_each_entry_in_turn():
    actions = ActionLayout.of(gym.spaces.MultiDiscrete([2, 3]))
    observations = ObservationLayout.of(gym.spaces.Box(0, 1, (1,)))
    adapter = Adapter(observations, actions, Scaling.fixed(1, 1), Sizes(1, 3, 4))
    legal = adapter.legal(np.float32([[0.5, 0, 1, 1, 0, 1]]))
    assert legal.astype(int).tolist() == [[[0, 1, 0, 0], [1, 0, 1, 0], [1, 0, 0, 0]]]


class Switches(gym.Env):
    observation_space, action_space = gym.spaces.MultiBinary(2), gym.spaces.MultiBinary(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.wanted = self.np_random.integers(2, size=2).astype(np.int8)
        return self.wanted, {}

    def step(self, action):
        assert self.action_space.contains(action)
        return self.wanted, float((action == self.wanted).mean()), True, False, {}


def test_multi_binary_actions_are_learned():
    settings = {"steps_per_task": 2048, "eval_episodes": 10, "learner.learning_rate": 3e-3}
    policy = train([Task(Switches, name="s", score=(0, 1))], "scratch", settings).library.policy(
        "s"
    )
    wanted = [[0, 0], [0, 1], [1, 0], [1, 1]]
    assert policy.batch(wanted).tolist() == wanted
