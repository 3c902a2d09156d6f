"""The agent in a user's own loop."""

import copy
import json
import runpy
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from envs import Clock
from training import SMALL, SMALL_FAST, SMALL_SAC, cues, train

import repertoire
from repertoire import Agent, InputError, Library
from repertoire.core.catalogue import METHODS
from repertoire.events import IterationEvent, TaskEndEvent
from repertoire.methods import DenseModel, Method
from repertoire.tasks.probes import Cue

PPO = {"learner": SMALL["learner"] | {"learning_rate": 3e-3, "discount": 0.5}}
SAC = {"learner": SMALL_SAC["learner"]}
NEED_OLD_TASKS = {"jtl", "window"}


def new_agent(method="amsc", settings=PPO, env=None, **options):
    env = env or Cue(continuous=settings is SAC, flipped=False)
    return Agent(env.observation_space, env.action_space, method, settings=settings, **options)


class Loop:
    """An environment and its latest observation, which can be copied for a second agent."""

    def __init__(self, env):
        self.env, (self.observation, _) = env, env.reset(seed=0)

    def play(self, agent, steps):
        actions = []
        for _ in range(steps):
            actions.append(agent.act(self.observation))
            self.finish_step(agent, actions[-1])
        return np.array(actions)

    def finish_step(self, agent, action):
        self.observation, reward, terminated, truncated, info = self.env.step(action)
        agent.observe(reward, self.observation, terminated, truncated, info)
        if terminated or truncated:
            self.observation, _ = self.env.reset()


def teach(agent, name, steps, flipped=False, announced=None):
    agent.begin_task(name, steps=announced or steps, score=(0, 1))
    Loop(Cue(continuous=False, flipped=flipped)).play(agent, steps)
    agent.end_task()


def answers(library, task, flipped=False):
    return [library.policy(task)(np.float32([cue, not cue, flipped])) for cue in (0, 1)]


def test_it_learns_cartpole_in_a_plain_loop_and_writes_nothing():
    learn = runpy.run_path(Path(__file__).parents[1] / "examples" / "own_loop.py")["learn"]
    library = learn("CartPole-v1", 50_000, 0, {}).library
    (result,) = repertoire.evaluate(library, on=repertoire.Curriculum(["CartPole-v1"]))
    assert result["return"] >= 400
    assert not any(Path().iterdir())


@pytest.mark.parametrize("name", sorted(METHODS.keys() - NEED_OLD_TASKS - {"scratch-small"}))
def test_every_method_that_needs_only_the_current_task_stores_each(name):
    settings = {"learner": (SMALL_FAST if name == "clonex" else SMALL)["learner"]}
    if name == "amsc-oracle":
        measured = {"format": 1, "transfer": {"none": {}, "early": {}, "late": {}}}
        Path("transfer.json").write_text(json.dumps(measured))
        settings["method.transfer"] = "transfer.json"
    agent = new_agent(name, settings)
    teach(agent, "none", 0, announced=100)
    teach(agent, "early", 10, announced=1000)
    teach(agent, "late", 160, announced=100)
    agent.save("saved")
    assert Library.open("saved").tasks == Agent.load("saved").library.tasks == agent.library.tasks
    assert agent.library.tasks == ["none", "early", "late"]
    assert set(answers(agent.library, "late")) <= {0, 1}


@pytest.mark.parametrize("name", sorted(NEED_OLD_TASKS))
def test_a_method_that_acts_in_old_tasks_is_refused(name):
    with pytest.raises(InputError, match=f"{name} needs more than the current task"):
        new_agent(name)


def test_a_second_task_reuses_the_first_and_leaves_it_alone():
    events = []
    agent = new_agent("amsc@samples=64", callbacks=[events.append])
    teach(agent, "same", 2000)
    before = agent.library.entry("same").policy
    teach(agent, "opposite", 2000, flipped=True)
    assert answers(agent.library, "same") == [0, 1]
    assert answers(agent.library, "opposite", flipped=True) == [1, 0]
    assert agent.library.entry("same").policy == before
    ends = [(e.task, e.step, e.priors) for e in events if isinstance(e, TaskEndEvent)]
    assert ends == [("same", 2000, {}), ("opposite", 4000, {"same": 1})]
    # A quarter of so short a task fixes the scaling, and then come iterations of 64 steps.
    assert [e.step for e in events if isinstance(e, IterationEvent)][:2] == [564, 628]


@pytest.mark.parametrize(
    ("method", "settings"), [("amsc-plus@samples=64", PPO), ("amsc", SAC), ("clear", PPO)]
)
def test_a_loaded_agent_takes_the_same_actions_whenever_it_was_saved(method, settings):
    def second_task():
        agent = new_agent(method, settings)
        agent.begin_task("first", steps=200)
        Loop(Cue(settings is SAC, flipped=False)).play(agent, 200)
        agent.end_task()
        agent.begin_task("second", steps=400)
        return agent, Loop(Cue(settings is SAC, flipped=True))

    agent, loop = second_task()
    unbroken = loop.play(agent, 400)
    agent.end_task()
    resumed, loop = second_task()
    actions = []
    # An interval that is prime to the episodes' and rollouts' lengths, and shorter than validation.
    for step in range(400):
        actions.append(resumed.act(loop.observation))
        if step % 7 == 0:
            resumed.save("saved")
            resumed = Agent.load("saved")
        loop.finish_step(resumed, actions[-1])
    resumed.end_task()
    assert np.array_equal(actions, unbroken)
    assert resumed.library.manifest.tasks == agent.library.manifest.tasks


def test_a_copy_made_by_saving_goes_on_beside_the_original():
    agent, loop = new_agent(), Loop(Cue(False, False))
    agent.begin_task("task", steps=400)
    loop.play(agent, 150)
    agent.save("saved")
    assert np.array_equal(copy.deepcopy(loop).play(Agent.load("saved"), 200), loop.play(agent, 200))


class Validates(Method):
    def new_actor(self):
        self.turns, self.lengths = [], []
        return DenseModel.of(self.setup.architectures["actor"].new_mlp(self.rng))

    def after_iteration(self, iteration):
        self.turns.append(iteration.number)
        if iteration.number == 2:
            played = iteration.validate(self.policy(), 2)
            self.lengths.append(played and played.lengths.tolist())


@pytest.mark.parametrize(("length", "lengths"), [(5, [5, 5]), (150, [150, 150]), (10**6, None)])
def test_validation_episodes_come_through_act_and_each_turn_counts_once(length, lengths):
    env = Clock(length)
    agent = new_agent(Validates, PPO | {"observation_scale": 1, "eval_max_steps": 300}, env)
    agent.begin_task("clock", steps=2000)
    Loop(env).play(agent, 1000)
    method = agent._tasks.core.method
    assert method.lengths == [lengths]
    assert method.turns == list(range(1, (1000 - sum(lengths or [])) // 64 + 1))


def test_the_aids_validate_greedily_and_record_the_competence():
    agent = new_agent("amsc-plus")
    teach(agent, "task", 2000)
    notes = agent.library.entry("task").notes
    assert (notes["competence"], notes["trail"][-1]["decision"]) == (1, "kept")


def test_a_reset_in_mid_episode_is_a_truncation():
    seen = []

    class Watches(Validates):
        def after_iteration(self, iteration):
            seen.append(iteration.experience)

    env = Clock(100)
    agent = new_agent(Watches, PPO | {"observation_scale": 1}, env)
    agent.begin_task("clock")
    for _ in range(7):
        Loop(env).play(agent, 10)
    assert np.flatnonzero(seen[0].truncated).tolist() == [9, 19, 29, 39, 49, 59]
    assert seen[0].returns.max() == 10


def test_mistakes_get_a_clear_error_and_change_nothing():
    def refused(message, call, *arguments, **options):
        with pytest.raises(InputError, match=message):
            call(*arguments, **options)

    agent, careful, loop = new_agent(), new_agent(), Loop(Cue(False, False))
    refused("Call begin_task before act", agent.act, loop.observation)
    refused("Call begin_task before end_task", agent.end_task)
    refused("steps is 0", agent.begin_task, "task", steps=0)
    refused(
        "reserve.observations=5", agent.begin_task, "task", observation_space=gym.spaces.Discrete(5)
    )
    agent.begin_task("task", steps=200)
    refused("Call end_task before begin_task", agent.begin_task, "other")
    actions = []
    for _ in range(200):
        good = loop.observation
        refused("Call act before each observe", agent.observe, 0, good, False, False)
        refused(r"shape \(2,\), not \(3,\)", agent.act, good[:2])
        refused("does not fit its space", agent.act, (good, {}))
        actions.append(agent.act(good))
        refused("Call observe after each act", agent.act, good)
        refused("holds nan", agent.observe, 0, good * np.nan, False, False)
        refused("The order is reward, next_observation", agent.observe, good, 0, False, False)
        loop.finish_step(agent, actions[-1])
    agent.end_task()
    refused("already has a task named 'task'", agent.begin_task, "task")
    careful.begin_task("task", steps=200)
    assert np.array_equal(Loop(Cue(False, False)).play(careful, 200), actions)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "amcs"}, "Did you mean 'amsc'"),
        ({"method": "baselines"}, "one method"),
        ({"settings": {"eval_every": 5}}, "a setting of `run`"),
        ({"settings": {"learner.name": "sac"}}, "SAC needs Box actions"),
        ({"seed": -1}, "A seed is a whole number"),
        ({"callbacks": print}, "list of functions"),
    ],
)
def test_bad_arguments_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        new_agent(**options)


def test_it_starts_from_a_copy_of_a_runs_library():
    path = train(cues(1), "amsc@samples=64").library.path
    before = {file: file.read_bytes() for file in path.iterdir()}
    agent = new_agent("amsc@samples=64", library=path)
    teach(agent, "later", 200)
    assert (agent.library.tasks, agent.library.entry("later").priors) == (
        ["t0", "later"],
        {"t0": 1},
    )
    assert {file: file.read_bytes() for file in path.iterdir()} == before
    with pytest.raises(InputError, match="library="):
        Agent.load(path)
