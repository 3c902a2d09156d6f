"""The setting `units`, which gives all tasks one scaling."""

import numpy as np
import pytest
from training import SMALL, cues, plan, train

from repertoire import Agent, InputError
from repertoire.planning.plan import Planner
from repertoire.tasks.curriculum_file import load_curriculum
from repertoire.tasks.protocol import Units

UNITS = {"units": {"centre": [0.5, 0.5, -1], "deviation": [0.5, 0.25, 2]}}


def assert_has_units(library, tasks):
    for name in tasks:
        scaling = library.details(name).adapter.scaling
        assert (scaling.shift.tolist(), scaling.scale.tolist()) == ([0.5, 0.5, -1], [2, 4, 0.5])


def test_every_task_is_scaled_by_the_units():
    loop = train(cues(2), settings=UNITS)
    assert_has_units(loop.library, ["t0", "t1"])
    assert loop.record.protocol.inputs["units"] == UNITS["units"]


def test_an_agent_takes_units_too():
    env, settings = cues(1)[0].make(), UNITS | {"learner": SMALL["learner"]}
    agent = Agent(env.observation_space, env.action_space, settings=settings)
    agent.begin_task("t0")
    observation, reward, *ends, _ = env.step(agent.act(env.reset(seed=0)[0]))
    agent.observe(reward, observation, *ends)
    agent.end_task()
    assert_has_units(agent.library, ["t0"])


def test_units_keep_the_precision_of_a_feature_that_is_far_from_zero():
    scaling = Units(centre=[1.7e9], deviation=[1]).scaling("clock", 1)
    assert scaling(np.array([1.7e9 + 0.125])) == pytest.approx(0.125, rel=1e-2)


def test_observation_scale_overrules_units():
    (task,) = plan(cues(1), settings=UNITS | {"observation_scale": 3}).tasks
    assert task.adapter.scaling(np.ones(3, np.float32)).tolist() == [3, 3, 3]


@pytest.mark.parametrize(
    ("centre", "deviation", "message"),
    [
        ([0, 0], [1, 1], "'t0' has 3 features, but units.centre has 2 numbers"),
        ([0, 0, 0], [1], "units.deviation has 1"),
        ([0, 0, 0], [1, 0, 1], "units.deviation"),
        ([0, 0, 0], [1, 1e-60, 1], "units.deviation"),
    ],
)
def test_units_that_do_not_fit_are_refused(centre, deviation, message):
    with pytest.raises(InputError, match=message):
        plan(cues(1), settings={"units": {"centre": centre, "deviation": deviation}})


def test_meta_world_reads_the_hand_the_object_and_the_goal_alike_under_auto_alone():
    units = Planner(load_curriculum("cw10"), "auto").settings.units
    scaled = units.scaling("push", 39)(np.full(39, 0.3, np.float32))
    assert scaled[:3].tolist() == scaled[4:7].tolist() == scaled[36:].tolist()
    assert Planner(load_curriculum("cw10"), "tuned").settings.units is None
