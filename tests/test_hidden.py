"""Learning when nobody says where tasks begin."""

import gymnasium as gym
import numpy as np
import pytest
from training import advance, alike_cues, cues, files, plan

import repertoire
from repertoire import Agent, InputError, Task
from repertoire.analysis.segments import detection
from repertoire.events import SegmentEvent
from repertoire.recognition.beliefs import Beliefs, Jury
from repertoire.recognition.evidence import Evidence, Trail
from repertoire.recognition.lookup import Lookup
from repertoire.runs.record import Segment, TaskRecord
from repertoire.tasks.stepping import Stepper

HIDDEN = {
    "boundaries": "hidden",
    "steps_per_task": 2048,
    "eval_every": 1024,
    "eval_episodes": 10,
    "observation_scale": 1,
    "learner": {"learning_rate": 3e-3, "discount": 0.5},
}


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    """The second task is the first's opposite, and the third is the first again."""
    return advance(plan(alike_cues(3), "audition", HIDDEN, out=tmp_path_factory.mktemp("hidden")))


def test_it_finds_each_change_and_recognises_a_task_that_returns(whole):
    found = [(each.task, each.is_new) for each in whole.record.outcome.segments]
    assert found == [("task-1", True), ("task-2", True), ("task-1", False)]
    assert whole.library.tasks == ["task-1", "task-2"]
    out = whole.job.folder.path.parents[1]
    entry = repertoire.report(out)["methods"]["audition"]
    assert entry["final"]["mean"] > 0.9
    (result,) = entry["detection"].values()
    assert max(result.pop("delays")) < 200
    assert result == {"misses": 0, "false_alarms": 0, "returns": 1, "recognised": 1}
    assert "Finding the tasks" in (out / "report.html").read_text(encoding="utf-8")


def test_it_resumes_exactly(whole):
    broken = plan(alike_cues(3), "audition", HIDDEN)
    for iterations in 20, 12, 1, 1, 30, 1, 5, None:
        loop = advance(broken, iterations)
    assert files(broken) == files(whole.job)
    assert loop.record.outcome.segments == whole.record.outcome.segments


def test_a_baseline_learns_the_stream_as_one_task():
    loop = advance(plan(alike_cues(2), "finetune", HIDDEN | {"steps_per_task": 1024}))
    assert loop.library.tasks == ["task-1"]
    assert [(row.task, row.score) for row in loop.job.folder.evaluations()[-2:]] == [
        ("t1", 1),
        ("t0", 0),
    ]


@pytest.mark.parametrize(
    ("tasks", "method", "settings", "message"),
    [
        (cues(1), "amsc", {}, "amsc must be told where tasks begin. These need not: audition, f"),
        (cues(1), "sdw", {}, "sdw must be told"),
        ([*cues(1), Task("CartPole-v1")], "audition", {}, "all tasks need the same spaces"),
        (cues(1), "audition", {"until": 1}, "until cannot be set"),
    ],
)
def test_what_needs_a_boundary_is_refused(tasks, method, settings, message):
    with pytest.raises(InputError, match=message):
        plan(tasks, method, HIDDEN | settings)


def drive(agent, env, episodes, first_seed=0):
    actions = []
    for seed in range(first_seed, first_seed + episodes):
        observation, ended = env.reset(seed=seed)[0], False
        while not ended:
            actions.append(agent.act(observation))
            observation, reward, terminated, truncated, _ = env.step(actions[-1])
            agent.observe(reward, observation, terminated, truncated)
            ended = terminated or truncated
    return actions


def test_an_agent_that_is_never_told_undoes_what_the_new_physics_taught_it():
    heavy, light, events = gym.make("Pendulum-v1", g=10.0), gym.make("Pendulum-v1", g=2.0), []
    settings = {"learner": {"hidden": [32, 32], "rollout": 16, "minibatch": 16, "epochs": 2}}
    settings["method"] = {"guard": False}
    spaces = heavy.observation_space, heavy.action_space
    agent = Agent(*spaces, "audition", settings=settings, callbacks=[events.append])
    drive(agent, heavy, 15)
    agent.save("before")
    before = Agent.load("before")
    assert np.array_equal(drive(agent, light, 12, 100), drive(before, light, 12, 100))
    drive(agent, heavy, 2, 200)
    found = [event for event in events if isinstance(event, SegmentEvent)]
    assert [each.segment for each in found] == ["task-1", "task-2", "task-1"]
    assert 3000 < found[1].step < 3200
    with pytest.raises(InputError, match="finds its tasks by itself"):
        agent.begin_task("named")

    # An agent that ends the task after as many steps as were kept has the very same policy.
    def stopped_after(episodes, steps):
        twin = Agent(*spaces, "audition", settings=settings)
        drive(twin, heavy, episodes)
        drive(twin, gym.wrappers.TimeLimit(heavy, steps), 1, episodes)
        twin.end_task()
        return twin.library.entry("task-1").policy

    assert agent.library.entry("task-1").policy == stopped_after(12, 160)


def test_detection_by_hand():
    tasks = [
        TaskRecord(name=f"t{n}", steps=100, eval_every=10, definition={"env": env})
        for n, env in enumerate("abbac")
    ]
    marks = (0, "x"), (50, "y"), (120, "z"), (330, "y")
    segments = [Segment(step=step, task=task, is_new=True) for step, task in marks]
    assert detection(tasks, segments) == {
        "delays": [20, 30],
        "misses": 1,
        "false_alarms": 1,
        "returns": 1,
        "recognised": 1,
    }


def walks(turns, goal=(0, 0)):
    """An episode in a tree of depth 2 for each first turn. The second turn is the same one."""
    env = Stepper(gym.make("repertoire/CTGraph-v0", depth=2, goal=goal))
    trail, steps = Trail(), []
    for turn in turns:
        features = env.reset(0)
        for action in 0, 0, turn, 0, turn, 0, 0:
            trail.act(features, np.array([action]))
            step = env.step([action])
            features = step.features
            steps.append(trail.observe(step, 1))
    return Evidence.along(steps, env.actions)


def test_a_run_of_wrong_turns_in_an_unchanging_tree_is_no_change():
    # The corridors after both turns look alike, so only the last action tells where they lead.
    assert Lookup.fit(walks([1] * 200)).change_in(walks([2] * 10)) is None


def test_one_missing_reward_outweighs_a_familiar_path():
    left, right = Lookup.fit(walks([1] * 500)), Lookup.fit(walks([2] * 500, goal=(1, 1)))
    beliefs = Beliefs.even(2)
    beliefs.update(Jury([left, right]).judge(walks([1], goal=(1, 1))))
    assert beliefs.acting == 1
