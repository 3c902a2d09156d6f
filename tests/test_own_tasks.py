"""The cases that users' own environments bring."""

import subprocess
import sys
from pathlib import Path

import envs
import gymnasium as gym
import numpy as np
import onnxruntime
import pytest
from envs import Breaks, Clock, RandomLength, Spaces, Unrepeatable
from gymnasium import spaces
from training import SMALL_SAC, advance, files, plan, train

import repertoire
from repertoire import Curriculum, InputError, Task, TrainingError
from repertoire.core.seeds import evaluation_seeds
from repertoire.launch.attempt import attempt
from repertoire.tasks.actions import ActionLayout
from repertoire.tasks.observations import ObservationLayout, field_name

BOX = spaces.Box(-1, 1, (2,))
NESTED = spaces.Dict(
    image=spaces.Box(0, 255, (3, 3, 2), np.uint8),
    parts=spaces.Tuple([spaces.Discrete(3, start=-1), spaces.MultiBinary(2)]),
    grid=spaces.MultiDiscrete([[2, 3]], start=[[5, 0]]),
    note=spaces.Text(5),
    double=spaces.Box(0, 1e4, (), np.float64),
)
LOPSIDED = spaces.Box(np.float32([-0.1, 2]), np.float32([7.3, 2.5]))


def spaces_task(name, observations, actions, direction=1):
    return Task(lambda: Spaces(observations, actions, direction), name=name, score=(0, 1))


def test_observations_are_flattened_with_categories_one_hot():
    space = spaces.Tuple(
        [spaces.Discrete(3, start=-1), BOX, spaces.MultiDiscrete([2, 3], start=[5, 0])]
    )
    features = ObservationLayout.of(space).encode((1, [0.5, -1], np.array([5, 1])))
    assert features.tolist() == [0, 0, 1, 0.5, -1, 1, 0, 0, 1, 0]
    with pytest.raises(InputError, match=r"observation\.0 is 2, outside"):
        ObservationLayout.of(space).encode((2, [0.5, -1], np.array([5, 1])))


@pytest.mark.parametrize(
    ("actions", "base"),
    [
        (
            [
                spaces.Discrete(5, start=-2),
                spaces.MultiDiscrete([2, 3], start=[1, -1]),
                spaces.Discrete(2),
            ],
            {},
        ),
        ([LOPSIDED, spaces.Box(0, 1, (2, 2)), spaces.Box(-3, 3, (1,), np.float64)], {}),
        (
            [LOPSIDED, spaces.Box(0, 1, (2, 2)), spaces.Box(-3, 3, (1,), np.float64)],
            {"base": SMALL_SAC},
        ),
    ],
    ids=["discrete", "continuous", "sac"],
)
def test_tasks_of_any_spaces_share_a_library_and_export(actions, base):
    observations = dict(zip("abc", [NESTED, BOX, spaces.Discrete(4)], strict=True))
    tasks = [spaces_task(n, observations[n], a) for n, a in zip("abc", actions, strict=True)]
    library = train(tasks, "amsc", {"method.samples": 32}, **base).library
    for (name, space), action_space in zip(observations.items(), actions, strict=True):
        space.seed(0)
        samples, policy = [space.sample() for _ in range(20)], library.policy(name)
        expected = [policy(sample) for sample in samples]
        assert all(action in action_space for action in expected)
        feed = {}
        for field in policy.adapter.observations.fields:
            values = samples
            for key in field.path:
                values = [value[key] for value in values]
            feed[field_name(field.path)] = np.array(values)
        library.export(name, "policy.onnx")
        (exported,) = onnxruntime.InferenceSession("policy.onnx").run(["action"], feed)
        assert exported.dtype == action_space.dtype
        assert exported == pytest.approx(np.array(expected), abs=1e-4)


def test_text_fields_are_left_out_with_a_notice():
    notices = repertoire.check(Curriculum(["MiniGrid-Empty-5x5-v0"]))["notices"]
    assert "observation.mission is text, and is left out" in notices[0]


@pytest.mark.parametrize(
    ("tasks", "message"),
    [
        (
            ["CartPole-v1", "Pendulum-v1"],
            r"(?s)mix.*CartPole-v1: .*Discrete\(2\).*Pendulum-v1: .*Box\(1,\)",
        ),
        ([spaces_task("x", BOX, spaces.Box(-np.inf, 1, (1,)))], "'x'.*finite bounds"),
        ([spaces_task("x", spaces.Sequence(BOX), BOX)], "Sequence"),
        ([spaces_task("x", spaces.Box(0, 1, (400, 400)), BOX)], "160,000 features"),
        ([spaces_task("x", BOX, spaces.Discrete(10**6))], "limit is 10,000"),
        (["CartPole-v1", "CartPol-v1"], "CartPol-v1.*Did you mean"),
        ([Task("CartPole-v1", kwargs={"lenght": 1})], "lenght"),
        ([Task(lambda env=Clock(): env)], "new environment each time"),  # noqa: B008
        ([Task(lambda: 3)], "not a Gymnasium environment"),
    ],
)
def test_bad_tasks_are_refused_before_anything_is_written(tasks, message):
    with pytest.raises(InputError, match=message):
        repertoire.run(Curriculum(tasks), out="out")
    assert not Path("out").exists()


def test_lopsided_bounds_are_respected_and_both_ends_are_reached():
    layout = ActionLayout.of(LOPSIDED)
    assert np.array_equal(layout.decode(np.float32([-1, 5])), np.float32([-0.1, 2.5]))
    assert layout.decode(np.zeros(2)) == pytest.approx([3.6, 2.25])
    bounds = spaces.Box(np.float32([-0.1]), np.float32([7.3]))
    tasks = [spaces_task("up", BOX, bounds), spaces_task("down", BOX, bounds, -1)]
    settings = {"steps_per_task": 2560, "eval_every": 2560, "learner.learning_rate": 3e-3}
    library = train(tasks, "scratch", settings).library
    assert library.policy("up")(np.zeros(2)) == bounds.high
    assert library.policy("down")(np.zeros(2)) == bounds.low


def test_a_reused_array_and_info_do_not_corrupt_the_embeddings_rows():
    settings = {"observation_scale": 1, "method.embedding": "frechet", "method.samples": 8}
    rows = train(
        [Task(Clock, score="success")], "amsc", settings, iterations=1
    ).agent.method.tracker.recent.rows()
    assert (rows["states"].reshape(16, 4) == np.arange(16)[:, None] % 3).all()
    assert (rows["next_states"] == rows["states"] + 1).all()
    assert (rows["terminated"] == (rows["states"][:, 0] == 2)).all()


def test_success_on_one_step_scores_1_and_does_not_end_the_episode():
    tasks = [Task(Clock, name=str(n), kwargs={"length": n}, score="success") for n in (1, 5)]
    rows = train(tasks, "scratch").job.folder.evaluations()
    assert {row[2:] for row in rows} == {("1", 0, 1), ("5", 1, 5)}


def test_an_endless_episode_is_cut_at_the_cap_with_a_notice():
    task = Task(Clock, kwargs={"length": None, "blind": True}, score=(0, 100))
    folder = train([task], "scratch", {"eval_max_steps": 25}).job.folder
    assert folder.evaluations()[-1][3:] == (0.25, 25)
    assert "had not ended after 25 steps" in folder.record().outcome.notices[0]


def test_every_evaluation_episode_counts():
    loop = train([Task(RandomLength, score=(0, 17))], "scratch", {"eval_episodes": 40})
    seeds = evaluation_seeds(0, "RandomLength", 40)
    assert loop.job.folder.evaluations()[-1].mean_return == np.mean([s % 17 + 1 for s in seeds])
    assert {seed % 2 for seed in seeds} == {1}
    (lanes,) = train(
        [Task(RandomLength)], "scratch", out="begun", iterations=1
    )._environments.collectors
    assert {episode.seed % 2 for episode in lanes.episodes} == {0}


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("observation", "Task 'second', step 277: observation holds nan."),
        ("reward", "Task 'second', step 277: the reward is inf."),
        ("loss", "Task 'second', step 320: "),
        ("raise", "Task 'second', step 277: KeyError: 'gearbox'"),
    ],
)
def test_a_fault_names_task_step_and_field_and_spares_the_checkpoint(fault, message, monkeypatch):
    tasks = [Task(Clock, name="first", score=(0, 3)), Task(Breaks, name="second", score=(0, 3))]
    settings = {"steps_per_task": 384, "learner.scale_rewards": False}
    whole, broken = (plan(tasks, "finetune", settings, out=out) for out in "ab")
    advance(whole)
    monkeypatch.setattr(Breaks, "BROKEN", fault)
    error = attempt(broken, lambda event: None, []).error
    assert error.startswith(message)
    assert ("_loss is" in error) == (fault == "loss")
    assert ('envs.py", line' in error) == (fault == "raise")
    assert broken.folder.record().outcome.status == "failed"
    monkeypatch.setattr(Breaks, "BROKEN", None)
    advance(broken)
    assert files(whole) == files(broken)


def test_resuming_mid_episode_is_exact_and_forgetting_is_zero_in_a_stochastic_task():
    tasks = ["CartPole-v1", Task("Acrobot-v1", kwargs={"max_episode_steps": 30}, score=(-30, 0))]
    whole, broken = (plan(tasks, "amsc", {"method.samples": 32}, out=out) for out in "ab")
    advance(whole)
    for _ in range(4):
        advance(broken, 1)
    assert files(whole) == files(broken)
    cartpole = [row for row in whole.folder.evaluations() if row.task == "CartPole-v1"]
    assert cartpole[-1][3:] == cartpole[-2][3:]


def test_an_environment_that_does_not_repeat_restarts_its_episode_and_says_so():
    job = plan([Task(Unrepeatable, score=(0, 3))], "scratch")
    advance(job, 1)
    outcome = advance(job).record.outcome
    assert (outcome.status, "did not repeat itself" in outcome.notices[0]) == ("finished", True)


def test_scores_default_to_the_random_return_and_the_threshold():
    loop = train(["CartPole-v1", Clock], "scratch")
    low, high = loop.library.details("CartPole-v1").scoring.range
    assert (15 < low < 30, high) == (True, 475)
    assert [row.score for row in loop.job.folder.evaluations() if row.task == "Clock"] == [None] * 2
    assert "score: [" in repertoire.check(Curriculum([Clock]))["notices"][0]
    assert repertoire.report("out")["rescaled"] == {"Clock": [0, 3]}


def stretched(name, factor, offset=0):
    def wrap(env):
        return gym.wrappers.TransformObservation(
            env, lambda o: o * factor + offset, env.observation_space
        )

    return Task("CartPole-v1", name=name, wrappers=[wrap])


def test_similar_tasks_share_a_scaling_and_the_embedding_still_tells_them_apart():
    # Under each task's own statistics, the last would look just like the first.
    far = stretched("far", 1000, np.array([9e3, 0, -9e3, 0]))
    tasks = [stretched("a", 1), stretched("twin", 1), stretched("near", 1.5), far]
    library = train(tasks, "amsc", {"steps_per_task": 256, "method.samples": 128}).library
    scales = [library.details(name).adapter.scaling.scale for name in library.tasks]
    assert np.array_equal(scales[0], scales[2])
    assert scales[3] == pytest.approx(scales[0] / 1000, rel=1e-3)
    assert np.array_equal(library.shared("scaling", None).scale, scales[0])
    assert library.similarities()[0, 1] > library.similarities()[0, 3] + 0.15


def test_a_scripts_own_environments_work_in_two_processes():
    script = f"""
import sys; sys.path.append({str(Path(envs.__file__).parent)!r})
import gymnasium as gym, repertoire
from envs import Clock
from training import SMALL

class Mine(Clock):
    def step(self, action):
        return super().step(action)[0], 2.0, self.time == 4, False, {{}}

gym.register("Mine-v0", "__main__:Mine")
tasks = ["Mine-v0", repertoire.Task(lambda: Clock(length=LENGTH), name="lambda")]
LENGTH = int(sys.argv[1])
summary = repertoire.run(repertoire.Curriculum(tasks), "scratch", "0-1", settings=SMALL, jobs=2)
print([task["final_return"]["1"] for task in summary["methods"]["scratch"]["per_task"].values()])
"""

    def run(text, length):
        Path("mine.py").write_text(text)
        return subprocess.run([sys.executable, "mine.py", length], capture_output=True, text=True)

    assert run(script, "5").stdout == "[8.0, 5.0]\n"
    assert "captured.LENGTH: 5 -> 6" in run(script, "6").stderr
    assert "the source code of __main__:Mine" in run(script.replace("2.0", "3.0"), "5").stderr


def test_validation_is_paid_for_from_the_budget():
    class Validates(repertoire.Method):
        def new_actor(self):
            self.played = []
            return self.new_critic("actor")

        def after_iteration(self, iteration):
            episodes = iteration.validate(self.policy(), 2)
            self.played.append(episodes and int(episodes.lengths.sum()))

    task = Task(Clock, kwargs={"length": 50}, score=(0, 50))
    loop = train([task], Validates, {"steps_per_task": 448})
    # Three iterations of 64 steps, two validations of 100, and too little left for a third.
    assert loop.agent.method.played == [100, 100, None]
    assert [row.step for row in loop.job.folder.evaluations()] == list(range(64, 449, 64))


def test_a_failing_run_does_not_stop_the_others():
    class Fails(repertoire.Method):
        def new_actor(self):
            raise RuntimeError("no actor today")

    with pytest.raises(TrainingError, match="no actor today"):
        repertoire.run("ct8", Fails, out="out", settings={"tasks": "A-D2", "steps_per_task": 448})
    summary = repertoire.report("out")
    assert summary["methods"]["scratch"]["seeds"] == [86]
    assert [(run["label"], run["status"]) for run in summary["unfinished"]] == [("Fails", "failed")]
