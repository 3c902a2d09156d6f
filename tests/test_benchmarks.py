import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from training import advance, plan

from repertoire.methods.scratch import Scratch
from repertoire.tasks.curriculum_file import load_curriculum
from repertoire.tasks.profile import table_of


class Watching(Scratch):
    def after_iteration(self, iteration):
        self._steps = iteration.experience


def task_of(curriculum, name, seed=86):
    return load_curriculum(curriculum).pick([name])[0].for_seed(seed)


@pytest.mark.parametrize("name", ["repertoire/CTGraph-v0", "repertoire/RoomChain-v0"])
@pytest.mark.filterwarnings("ignore:.*font:UserWarning")
def test_environments_pass_gymnasiums_checker(name):
    check_env(gym.make(name).unwrapped)


@pytest.mark.parametrize(
    ("actions", "rewards"),
    [
        ([2, 0, 1, 0, 2, 0, 1], [0, 0, 0, 0, 0, 1, 0]),
        ([0, 0, 2, 0, 2, 0, 0], [0] * 7),
        ([0, 1], [0, 0]),
        ([0, 0, 0], [0, 0, 0]),
    ],
    ids=["goal", "other leaf", "branch while waiting", "wait at a decision"],
)
def test_ct_graph_pays_only_at_its_goal(actions, rewards):
    env = task_of("ct8", "A-D2").make()
    env.reset()
    steps = [env.step(action) for action in actions]
    assert [step[1] for step in steps] == rewards
    assert [step[2] for step in steps] == [False] * (len(actions) - 1) + [True]
    if len(actions) == 7:
        assert (steps[5][0][3:9, 3:9] == 254 * rewards[5]).all()


def test_curricula_are_in_the_papers_order():
    names = [task.name for task in load_curriculum("ct28").tasks]
    assert (names[:5], names[-1], len(names)) == (
        ["A-D2", "B-D2", "C-D2", "D-D2", "A-D3"],
        "D-D8",
        28,
    )
    assert [task.name for task in load_curriculum("ct8").tasks] == names[:8]
    assert task_of("ct28", "C-D5").kwargs == {"depth": 5, "image_seed": 3, "goal": [0, 0, 1, 0, 0]}
    assert task_of("mg16", "Identity-R5", 87).kwargs["layout_seed"] == 848
    assert len(load_curriculum("cw20").tasks) == 20


def test_shortest_paths_are_those_of_the_papers_layouts():
    lengths = [6, 9, 10, 11, 13, 12, 13, 12, 16, 21, 22, 20, 18, 25, 26, 30]
    for task, length in zip(load_curriculum("mg16").tasks, lengths, strict=True):
        best = 1 - 0.9 * length / (20 * task.kwargs["rooms"])
        assert table_of(task.for_seed(86)).best_return == pytest.approx(best)


@pytest.mark.parametrize(("curriculum", "name"), [("ct8", "B-D2"), ("mg16", "BallLava-R2")])
def test_compiled_rollouts_are_what_the_real_environment_gives(curriculum, name):
    settings = {
        "tasks": [name],
        "steps_per_task": 4096,
        "learner": {"hidden": [8], "rollout": 1024},
    }
    job = plan(curriculum, Watching, settings, base={}, seed=86)
    steps = advance(job).agent.method._steps
    assert steps.rewards.any()
    assert steps.truncated.any() == (curriculum == "mg16")
    for lane in range(4):
        env = task_of(curriculum, name).make()
        observation, _ = env.reset()
        for t in range(1024):
            assert (steps.features[t, lane] == observation.ravel()).all()
            observation, reward, *ends, _ = env.step(steps.actions[t, lane, 0])
            assert (steps.next_features[t, lane] == observation.ravel()).all()
            assert abs(steps.rewards[t, lane] - reward) < 1e-6
            assert [steps.terminated[t, lane], steps.truncated[t, lane]] == ends
            if any(ends):
                observation, _ = env.reset()


@pytest.mark.parametrize(("curriculum", "name"), [("ct28", "D-D8"), ("mg16", "LavaBall-R4")])
def test_large_tables_agree_on_random_walks(curriculum, name):
    task, rng = task_of(curriculum, name), np.random.default_rng(0)
    table, env, visited = table_of(task), task.make(), set()
    env.reset()
    state = clock = 0
    for _ in range(4000):
        # Mostly moves that go somewhere, since a uniform walk never gets deep.
        onward = (table.next_state[state] > state) & ~table.terminated[state]
        action = rng.choice(len(onward), p=(onward + 0.01) / (onward + 0.01).sum())
        observation, reward, terminated, truncated, _ = env.step(action)
        clock += 1
        assert reward == pytest.approx(
            table.reward[state, action] * (1 - table.reward_decay * clock)
        )
        assert (terminated, truncated) == (
            table.terminated[state, action],
            clock == table.time_limit,
        )
        state = table.next_state[state, action]
        assert (observation == table.observations[table.shows[state]]).all()
        visited.add(state)
        if terminated or truncated:
            env.reset()
            state = clock = 0
    assert len(visited) > 80
