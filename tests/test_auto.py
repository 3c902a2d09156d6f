"""The preset `auto`, and its learner `fast-sac`."""

import contextlib
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from envs import Clock
from training import SMALL_FAST, advance, cues, files, plan, train

from repertoire import Curriculum, Task
from repertoire.contract import check_contract
from repertoire.learners.fast_sac.exploring import telling_steps
from repertoire.learners.fast_sac.plateau import Plateau
from repertoire.learners.fast_sac.recency import draw_rows
from repertoire.learners.fast_sac.update import expectile_loss, look_ahead
from repertoire.planning.plan import Planner
from repertoire.runs.tables import read_csv
from repertoire.tasks.curriculum_file import load_curriculum
from repertoire.tasks.lanes import Lanes, LanesState
from repertoire.tasks.probes import Lamps

LEARNS = {"steps_per_task": 2560, "eval_every": 256, "eval_episodes": 10, "observation_scale": 1}
QUICK = {"learner": {"learning_rate": 3e-3, "discount": 0.5}}


def learners(curriculum, methods, preset="auto"):
    jobs = Planner(curriculum, preset).jobs(methods, 0, Path())
    return {job.record.label: job.design.learner_settings for job in jobs}


def test_auto_chooses_by_the_spaces_and_gives_a_reference_the_same_learner():
    for env, learner in {"FrozenLake-v1": "ppo", "CartPole-v1": "fast-sac"}.items():
        assert learners(Curriculum([Task(env)]), "amsc")["amsc"].name == learner
    chosen = learners(Curriculum(cues(1, continuous=True)), "amsc,clear")
    assert {label: settings.name for label, settings in chosen.items()} == {
        "amsc": "fast-sac",
        "scratch": "fast-sac",
        "clear": "ppo",
        "scratch@learner.name=ppo": "ppo",
    }


def test_auto_keeps_the_tuned_settings_on_the_papers_ppo_benchmarks():
    ct8 = Curriculum(["A-D2"], extends="ct8")
    assert learners(ct8, "amsc") == learners(ct8, "amsc", "tuned")


def test_multi_step_targets_by_hand():
    rewards = np.float32([1, 2, 4, 8, 16])[:, None]
    terminated, ended = np.array([[0, 1, 0, 0, 0], [0, 1, 1, 0, 0]], bool)[..., None]
    ahead = look_ahead(rewards, terminated, ended, 0.5, 3)
    # The second step terminates, the third is truncated, and the rollout stops after the fifth.
    assert ahead.rewards.ravel().tolist() == [2, 2, 4, 16, 16]
    assert ahead.discounts.ravel().tolist() == [0, 0, 0.5, 0.25, 0.5]
    assert ahead.last.ravel().tolist() == [1, 1, 2, 4, 4]


def test_an_expectile_below_a_half_weighs_overestimates_more():
    over, under = np.float32([2]), np.float32([-2])
    assert [expectile_loss(error, 0.25) for error in (over, under)] == [6, 2]
    assert expectile_loss(over, 0.5) == expectile_loss(under, 0.5) == 4


class Coin(Clock):
    """One step, which pays 1 or −1 whatever the action."""

    def __init__(self):
        super().__init__(length=1, continuous=True, blind=True)

    def step(self, action):
        self.reward = float(self.np_random.choice([-1, 1]))
        return super().step(action)


@pytest.mark.parametrize(("expectile", "value"), [(0.5, 0), (0.2, -0.6)])
def test_the_critic_learns_the_expectile_of_a_coin(expectile, value):
    settings = {"steps_per_task": 1536, "learner": {"expectile": expectile, "reward_size": 1}}
    folder = train([Task(Coin)], "scratch", settings, base=SMALL_FAST).job.folder
    rows = list(read_csv(folder.path / "diagnostics.csv"))[-8:]
    assert np.mean([float(row["q_value"]) for row in rows]) == pytest.approx(value, abs=0.15)


@pytest.mark.parametrize(
    ("rows", "share", "newest", "expected"),
    [
        (50_000, 0.5, 10_000, 0.6),
        (50_000, 1, 10_000, 1),
        (4096, 0.5, 2048, 0.75),
        (9, 0.5, 3, 1 / 3),
    ],
)
def test_a_share_of_each_batch_is_recent(rows, share, newest, expected):
    drawn = draw_rows(np.random.default_rng(0), rows, (100, 128), share)
    assert drawn.min() >= 0
    assert drawn.max() < rows
    assert np.mean(drawn >= rows - newest) == pytest.approx(expected, abs=0.02)


def test_with_no_recent_share_rows_are_drawn_as_from_any_buffer():
    ours, plain = np.random.default_rng(0), np.random.default_rng(0)
    for _ in range(2):
        assert np.array_equal(draw_rows(ours, 9999, (3, 7), 0), plain.integers(9999, size=(3, 7)))


def test_auto_has_atoms_only_with_continuous_actions():
    discrete = learners(Curriculum([Task("CartPole-v1")]), "scratch")["scratch"]
    assert (discrete.atoms, discrete.endless_smoothing, discrete.recent_share) == (0, 0.08, 0.5)


@pytest.mark.parametrize(
    ("name", "continuous"),
    [("audition", True), ("jtl", True), ("clonex", False), ("componet", False), ("ewc", False)],
)
def test_methods_keep_the_contract_on_fast_sac(name, continuous):
    kept = set(check_contract(name, "fast-sac", continuous=continuous))
    assert kept >= {"learns a second task", "resumes exactly", "exports"}


def test_clonex_holds_an_earlier_policy_still_by_cloning():
    def drift(label):
        tasks = [*cues(1), Task(Lamps, kwargs={"continuous": False}, score=(0, 1))]
        loop = train(tasks, label, LEARNS | QUICK | {"steps_per_task": 768}, base=SMALL_FAST)
        method = loop.agent.method
        now, lesson = loop.library.policy("t0").network, method.lessons[0]
        assert method.explorer is not None
        return np.abs(np.diff(now(lesson.inputs)["policy"] - lesson.outputs["policy"])).mean()

    assert drift("clonex") < drift("clonex@cloning=0") / 5


def wandering_share(reward, settings=None):
    env = {"length": 50, "ending": "truncated", "reward": reward, "continuous": True}
    task = Task(Clock, kwargs=env, score=(0, 1))
    loop = train([task], "scratch", settings, base=SMALL_FAST, out=str(reward))
    return np.mean(np.abs(loop.agent.learner.state.buffer.rows()["actions"]) == 1)


def test_some_lanes_wander_until_a_reward_says_where_to_go():
    assert 0.15 < wandering_share(-1.0) < 0.35
    assert wandering_share(1.0) < 0.05


def test_with_stall_steps_some_lanes_wander_again_on_a_plateau():
    assert 0.1 < wandering_share(1.0, {"learner.stall_steps": 64}) < 0.35


@pytest.mark.parametrize(
    ("means", "stalled"),
    [
        ([1, 2, 2.1, 1, 2.2, 3], [False, False, True, True, True, False]),
        ([-10, -8, -7.5, -5], [False, False, True, False]),
        ([0, 0], [False, True]),
    ],
)
def test_a_policy_has_stalled_while_it_gains_no_tenth_on_its_best(means, stalled):
    plateau, seen = Plateau(), []
    for mean in means:
        plateau.observe(np.full(4, mean - 1.0), 8)
        plateau.observe(np.full(4, mean + 1.0), 8)
        seen.append(plateau.stalled)
    assert seen == stalled


def test_a_run_that_has_stalled_resumes_exactly():
    env = {"length": 50, "ending": "truncated", "continuous": True}
    task, settings = Task(Clock, kwargs=env, score=(0, 1)), {"learner.stall_steps": 80}
    whole, broken = (plan([task], "scratch", settings, base=SMALL_FAST, out=out) for out in "ab")
    advance(whole)
    assert advance(broken, 6).agent.learner.state.plateau.stalled
    advance(broken)
    assert files(whole) == files(broken)


@pytest.mark.parametrize(
    ("setting", "usual", "under_auto"),
    [
        ("target_smoothing", 0.02, 0.1),
        ("policy_gain", 1, 3),
        ("inherited_pace", 1, 0.3),
        ("recent_share", 0, 0.5),
        ("atoms", 0, 64),
        ("averaging", 1, 4),
        ("noise_steps", 1, 3),
        ("short_episode_steps", 0, 200),
        ("survival_discount", 0, 0.995),
    ],
)
def test_only_auto_changes_fast_sac(setting, usual, under_auto):
    own, label = Curriculum([Task("Pendulum-v1")]), "scratch@learner.name=fast-sac"
    assert getattr(learners(own, label)[label], setting) == under_auto
    assert getattr(learners(own, label, "tuned")[label], setting) == usual


@pytest.mark.parametrize(
    ("env", "chosen", "expected"),
    [
        ("Pendulum-v1", "atoms=0", {"averaging": 1, "target_smoothing": 0.02, "expectile": 0.35}),
        ("Pendulum-v1", "discount=0.9", {"discount": 0.9, "survival_discount": 0}),
        ("CartPole-v1", "target_smoothing=0.01", {"endless_smoothing": 0}),
    ],
)
def test_auto_follows_a_setting_that_the_user_chose(env, chosen, expected):
    label = f"scratch@learner.{chosen}"
    settings = learners(Curriculum([Task(env)]), label)[label]
    assert {name: getattr(settings, name) for name in expected} == expected


def test_auto_changes_less_of_fast_sac_where_a_task_is_taught():
    taught = Task("Pendulum-v1", name="taught", teacher=lambda observation: np.zeros(1))
    curriculum = Curriculum([Task("Pendulum-v1"), taught])
    chosen = learners(curriculum, "audition,amsc@learner.policy_gain=2")
    for settings in chosen["audition"], chosen["audition-scratch"]:
        assert (settings.policy_gain, settings.noise_steps) == (1, 1)
        assert (settings.recent_share, settings.atoms) == (0, 64)
    assert chosen["amsc@learner.policy_gain=2"].policy_gain == 2


@pytest.mark.parametrize(("ending", "share"), [("truncated", 0.5), ("terminated", 0.02)])
def test_endless_smoothing_applies_until_an_episode_terminates(ending, share):
    task = Task(Clock, kwargs={"length": 10, "ending": ending, "continuous": True}, score=(0, 1))

    def losses(**learner):
        out = "-".join(learner)
        job = train([task], "scratch", {"learner": learner}, base=SMALL_FAST, out=out).job
        return files(job)["training.csv"]

    assert losses(endless_smoothing=0.5) == losses(target_smoothing=share)


def test_a_run_that_has_slowed_its_target_resumes_exactly():
    # Each lane terminates in the third iteration, and not again before the fifth.
    task = Task(Clock, kwargs={"length": 40, "continuous": True}, score=(0, 1))
    settings = {"learner.endless_smoothing": 0.5}
    whole, broken = (plan([task], "scratch", settings, base=SMALL_FAST, out=out) for out in "ab")
    advance(whole)
    assert not advance(broken, 2).agent.learner.state.has_terminated
    assert advance(broken, 1).agent.learner.state.has_terminated
    advance(broken)
    assert files(whole) == files(broken)


def test_exploration_holds_its_noise_for_noise_steps():
    settings = {"learner.noise_steps": 3}
    loop = advance(plan([Task("Pendulum-v1")], "scratch", settings, base=SMALL_FAST), 3)
    (behaviour,) = loop.agent.behaviours()
    changes = np.diff(behaviour.noise, axis=0).any(axis=(1, 2))
    assert changes.tolist() == [step % 3 == 2 for step in range(7)]


def test_only_training_episodes_are_truncated():
    task = Task(Clock, kwargs={"length": 10}, score=(0, 10))
    folder = train([task], "scratch", {"training_episode_steps": 4}).job.folder
    assert {row["return"] for row in read_csv(folder.path / "training.csv")} == {"4.0"}
    assert {row.mean_return for row in folder.evaluations()} == {10}


@pytest.mark.parametrize("name", ["pendulums", "hoppers", "cheetahs", "landers", "medley"])
def test_no_two_tasks_of_a_family_behave_alike(name):
    if name == "landers":
        pytest.importorskip("Box2D")

    def ending(task):
        with task.make() as env:
            env.reset(seed=0)
            action = np.full(env.action_space.shape, 0.5, np.float32)
            return [env.step(action) for _ in range(8)][-1][0].tobytes()

    tasks = load_curriculum(name).tasks
    assert len(set(map(ending, tasks))) == len(tasks) >= 5


def test_the_standard_hopper_is_gymnasiums():
    ours, theirs = load_curriculum("hoppers").tasks[0].make(), gym.make("Hopper-v5")
    assert np.array_equal(ours.unwrapped.model.body_mass, theirs.unwrapped.model.body_mass)


@pytest.mark.parametrize(
    ("env", "expected"),
    [("Pendulum-v1", 128), ("MountainCarContinuous-v0", 0), ("MountainCar-v0", 0)],
)
def test_only_costs_that_depend_on_the_state_end_the_wandering(env, expected):
    (checked,), rng = plan([Task(env)], "scratch").tasks, np.random.default_rng(0)
    sample = checked.adapter.actions.sample
    with contextlib.closing(Lanes(checked.task, checked.adapter, 4, LanesState(rng))) as lanes:
        steps = lanes.collect(32, lambda rows: np.array([sample(rng, []) for _ in rows]))
    assert telling_steps(steps) == expected
