"""Each habit of a real simulator gives the right result, or a notice that names it."""

import contextlib
import csv
import random
import subprocess
import sys
import types
from pathlib import Path

import gymnasium as gym
import numpy as np
import onnxruntime
import pytest
import simulators as sim
from gymnasium import spaces, wrappers
from training import SMALL, SMALL_SAC, advance, files, plan, train

import repertoire
from repertoire import Curriculum, InputError, Task, TrainingError
from repertoire.core.store import Store
from repertoire.planning import room
from repertoire.tasks.episodes import Arena, play
from repertoire.tasks.lanes import Lanes, LanesState
from repertoire.tasks.observations import ObservationLayout
from repertoire.tasks.profile import survey
from repertoire.tasks.traits import Traits

ONE_COPY = {"learner.environments": 1, "learner.rollout": 64}


def task(env, name="t", score=(0, 10), wrappers=(), **kwargs):
    return Task(env, name=name, kwargs=kwargs, score=score, wrappers=wrappers)


def returns(loop, name="t"):
    return [row.mean_return for row in loop.job.folder.evaluations() if row.task == name]


def training_returns(loop):
    rows = csv.DictReader((loop.job.folder.path / "training.csv").read_text().splitlines())
    return {float(row["return"]) for row in rows}


def notices(*tasks, **settings):
    return " ".join(repertoire.check(Curriculum(tasks), settings=settings)["notices"])


def summary_notices():
    return " ".join(repertoire.report("out")["notices"])


@pytest.mark.parametrize(
    ("env", "traits"),
    [
        (Task("CartPole-v1"), Traits()),
        (Task("Pendulum-v1"), Traits()),
        (task(sim.Dice), Traits(draws_globally=True)),
        (task(sim.Noisy), Traits(repeats=False)),
        (task(sim.Wears), Traits(carries_state=True)),
        (task(sim.OneWorld, length=10), Traits(shares_state=True)),
    ],
)
def test_the_check_finds_out_how_an_environment_behaves(env, traits):
    assert survey(env, None).traits == traits


@pytest.mark.parametrize("name", ["ct8", "mg16", "cw10"])
def test_the_built_in_environments_are_as_sound_as_the_check_assumes(name):
    first = Curriculum(extends=name).tasks[0].for_seed(0)
    assert survey(Task(first.make), 1).traits == Traits()


def test_global_generators_follow_the_seed_and_the_callers_are_left_alone():
    tasks = [task(sim.Dice), task(sim.Walk, "next")]
    whole = train(tasks, "scratch", out="whole")
    random.seed(1)
    np.random.seed(1)  # noqa: NPY002
    broken = plan(tasks, "scratch", out="broken")
    advance(broken, 1)
    advance(broken)
    assert files(whole.job) == files(broken)
    assert returns(whole)[-1] == returns(whole)[-2]
    assert repertoire.evaluate(whole.library, "t")[0]["return"] == returns(whole)[-1]
    assert returns(train(tasks, "scratch", seed=1))[-1] != returns(whole)[-1]
    expected = random.Random(1).random(), np.random.RandomState(1).rand()
    assert (random.random(), np.random.rand()) == expected  # noqa: NPY002


def test_draws_that_the_check_missed_do_not_pass_for_forgetting():
    late = task(sim.LateDice, length=203)
    assert not survey(late, None).traits.draws_globally
    assert len(set(returns(train([late, task(sim.Walk, "next")], "scratch")))) == 1


def test_an_environment_that_does_not_repeat_is_named_in_the_summary():
    train([task(sim.Noisy)], "scratch")
    assert "Task 't': It did not repeat itself" in summary_notices()


def test_state_carried_across_resets_stays_out_of_evaluation_and_is_named_in_the_summary():
    assert returns(train([task(sim.Wears)], "scratch")) == [1, 1]
    assert "Task 't': It carries state across resets" in summary_notices()


def test_copies_that_share_a_world_get_a_process_each():
    settings = {"learner.environments": 2, "learner.rollout": 32}
    loop = train([task(sim.OneWorld, length=10)], "scratch", settings)
    assert set(returns(loop)) == training_returns(loop) == {10}
    assert repertoire.evaluate(loop.library)[0]["return"] == 10


def test_tasks_that_set_a_global_when_built_do_not_disturb_each_other():
    tasks = [task(sim.GlobalWage, "low", wage=1.0), task(sim.GlobalWage, "high", wage=5.0)]
    loop = train(tasks, "scratch", ONE_COPY | {"eval_earlier": "always"})
    assert (set(returns(loop, "low")), set(returns(loop, "high"))) == ({1}, {5})
    assert training_returns(loop) == {1, 5}


def test_a_world_shared_between_processes_allows_one_copy():
    with pytest.raises(InputError, match=r"separate processes. Set learner.environments=1\.$"):
        plan([task(sim.OneServer, length=10)], "scratch", {"workers": 4})


@pytest.mark.parametrize("method", ["scratch", "jtl"])
def test_a_single_licence_trains_and_is_evaluated_as_if_there_were_many(method):
    def tables(env, out):
        tasks = [task(env, "a", length=7), task(env, "b", length=9)]
        job = train(tasks, method, {"learner.environments": 1}, out=out).job
        return {name: text for name, text in files(job).items() if name.endswith(".csv")}

    assert tables(sim.Seat, "out") == tables(sim.Walk, "free")
    assert not sim.Seat.taken
    assert "no seat is free" in summary_notices()


def test_a_single_licence_and_several_environments_is_refused_with_the_setting():
    with pytest.raises(InputError, match=r"no seat is free.*Set learner.environments=1"):
        plan([task(sim.Seat)])


@pytest.mark.parametrize(("lengths", "most"), [((1, 2), 16), ((20, 20), 20), ((20, 21), 34)])
def test_evaluation_environments_are_built_once_and_all_are_closed(lengths, most):
    tasks = [task(sim.Logged, name, length=n) for name, n in zip("ab", lengths, strict=True)]
    settings = {"steps_per_task": 320, "eval_episodes": 10, "eval_earlier": "always"}
    train(tasks, "scratch", settings)
    assert len(sim.Logged.log("closed")) == len(sim.Logged.log("built")) <= most


@pytest.mark.parametrize("fails", [5, 8], ids=["training", "evaluation"])
def test_a_failed_build_leaves_nothing_open(fails):
    with pytest.raises(TrainingError, match="out of handles"):
        train([task(sim.Logged, length=20, fails=fails)], "scratch")
    assert len(sim.Logged.log("closed")) == len(sim.Logged.log("built")) == fails - 1


def test_a_failed_wrapper_leaves_nothing_open():
    with pytest.raises(InputError, match="requires a Box"):
        plan([task(sim.Logged, wrappers=[wrappers.ClipAction])])
    assert len(sim.Logged.log("closed")) == len(sim.Logged.log("built")) == 1


def test_the_number_of_copies_does_not_change_an_evaluation():
    loop = train([Task("Pendulum-v1", kwargs={"max_episode_steps": 30})], "scratch")
    policy, tried = loop.library.policy("Pendulum-v1"), loop.job.tasks[0].task
    alone = Task(tried.env, kwargs=tried.kwargs, traits=Traits(single="it is a test"))
    played = [play(each, policy, range(20), 30).returns.tolist() for each in (tried, alone)]
    assert played[0] == played[1]


def test_identical_tasks_are_checked_once():
    same = [task(sim.Logged, f"same{n}", score=(0, n + 1), length=2) for n in range(20)]
    lambdas = [Task(lambda n=n % 2: sim.Logged(n + 1), name=str(n)) for n in range(20)]
    checked = plan([*same, *lambdas]).tasks
    # Two builds check each of the three kinds, and two more try a kind beside the last.
    assert len(sim.Logged.log("built")) == 3 * 2 + 2 * 2
    assert checked[-1].survey.scaling.shift != checked[-2].survey.scaling.shift


def normalised_pendulum():
    env = wrappers.ClipAction(gym.make("Pendulum-v1", max_episode_steps=30))
    env = wrappers.NormalizeObservation(env)
    env = wrappers.TransformObservation(env, lambda o: np.clip(o, -1, 1), env.observation_space)
    return wrappers.TransformReward(wrappers.NormalizeReward(env), lambda r: np.clip(r, -1, 1))


def test_running_statistics_are_left_out_with_their_clipping_so_returns_are_true():
    plain = train([task("Pendulum-v1", max_episode_steps=30)], "scratch", out="plain")
    wrapped = train([task(normalised_pendulum)], "scratch")
    for table in ("evaluations.csv", "training.csv"):
        assert files(wrapped.job)[table] == files(plain.job)[table]
    assert (
        "without NormalizeObservation, TransformObservation, NormalizeReward" in summary_notices()
    )


def test_wrappers_that_define_the_task_are_kept():
    def frozen(env):
        env = wrappers.NormalizeObservation(env)
        env.update_running_mean, env.obs_rms.mean = False, np.float32([5])
        return env

    doubled = {"wrapper": wrappers.TransformReward, "kwargs": {"func": lambda r: 2 * r}}
    env = task(sim.Walk, wrappers=[frozen, wrappers.NormalizeReward, doubled]).make()
    assert (env.reset()[0], env.step(0)[1]) == (-5, 2)


def test_an_id_without_a_version_means_the_latest():
    assert plan(["CartPole"]).tasks[0].task.make().spec.id == "CartPole-v1"


def test_is_success_counts_and_a_task_that_reports_neither_gets_a_notice():
    infos = {"yes": {"is_success": np.True_}, "no": {"is_success": 0.0}, "silent": {}}
    tasks = [task(sim.Walk, name, "success", info=info) for name, info in infos.items()]
    rows = train(tasks, "scratch").job.folder.evaluations()
    assert {row.task: row.score for row in rows} == {"yes": 1, "no": 0, "silent": 0}
    for said in (summary_notices(), notices(*tasks)):
        assert (said.count("Task "), "'silent': It reported neither" in said) == (1, True)


@pytest.mark.parametrize(
    ("changed", "cause"),
    [
        (Task(lambda: wrappers.TimeLimit(gym.make("CartPole-v1"), 200)), "TimeLimit of 200"),
        (Task("CartPole-v1", kwargs={"max_episode_steps": 900}), "TimeLimit of 900"),
        (Task("CartPole-v1", kwargs={"sutton_barto_reward": True}), "sutton_barto_reward"),
        (Task("CartPole-v1", wrappers=["envs:Negated"]), "the wrapper Negated"),
    ],
)
def test_a_threshold_that_may_be_outdated_gets_a_notice_in_the_summary(changed, cause):
    train([changed], "scratch", {"steps_per_task": 64})
    assert f"{cause}" in summary_notices().partition("reward_threshold of 475")[2]


def test_a_threshold_that_holds_or_is_not_used_gets_no_notice():
    harmless = Task("CartPole-v1", wrappers=[wrappers.FlattenObservation])
    assert notices(harmless, task("CartPole-v1", max_episode_steps=200)) == ""


@pytest.mark.parametrize("dtype", ["float64", "int64"])
def test_wide_numbers_are_learned_as_small_ones_are_and_exported(dtype):
    settings = {"steps_per_task": 1280, "eval_every": 1280, "eval_episodes": 16}
    settings["learner.learning_rate"] = 3e-3
    loop = train([task(sim.Timestamp, dtype=dtype)], "scratch", settings)
    assert returns(loop) == [1]
    loop.library.export("t", "policy.onnx")
    times = (1_700_000_000 + np.array([[0], [20], [40], [59]])).astype(dtype)
    (actions,) = onnxruntime.InferenceSession("policy.onnx").run(["action"], {"observation": times})
    assert actions.tolist() == list(map(loop.library.policy("t"), times)) == [0, 0, 1, 1]


def test_an_agent_reads_wide_numbers_success_and_rewards_as_a_run_does():
    env = sim.Timestamp()
    settings = {"learner": SMALL["learner"] | {"learning_rate": 3e-3}}
    agent = repertoire.Agent(env.observation_space, env.action_space, "scratch", settings=settings)
    agent.begin_task("t", steps=1280, score="success")
    for seed in range(1280):
        observation, *outcome, _ = env.step(agent.act(env.reset(seed=seed)[0]))
        if seed == 0:
            with pytest.raises(InputError, match="'1', which is not a number"):
                agent.observe("1", observation, True, False)
        agent.observe(outcome[0], observation, *outcome[1:], {"is_success": True})
    agent.end_task()
    assert agent.library.entry("t").score == 1
    assert [agent.library.policy("t")([env.epoch + second]) for second in (10, 50)] == [0, 1]


def test_wide_numbers_in_a_narrow_space_get_a_notice():
    assert "dtype=np.float64" in notices(task(sim.Timestamp, dtype="float32"))
    assert notices(task(sim.Timestamp, epoch=0, dtype="float32")) == ""


@pytest.mark.parametrize(
    ("space", "value", "message"),
    [
        (spaces.Discrete(5), 3.7, "3.7, outside its space"),
        (spaces.Discrete(5), -0.5, "-0.5, outside its space"),
        (spaces.MultiDiscrete([2, 3]), [1, 1.5], "outside its space"),
        (spaces.Discrete(5), "left", "not made of numbers"),
        (spaces.Dict(x=spaces.Discrete(2)), {"y": 1}, "observation.x is missing"),
        (spaces.Box(0, 1, (1,), np.float64), [1e300], r"holds 1e\+300"),
    ],
)
def test_an_observation_that_its_space_cannot_hold_is_refused(space, value, message):
    with pytest.raises(InputError, match=message):
        ObservationLayout.of(space).encode(value)


@pytest.mark.parametrize(
    ("broken", "message"),
    [
        (
            task(sim.Fails, how="exit", at=3),
            r"step 3 of a random trial: it called sys.exit\(\). En",
        ),
        (task(lambda: sys.exit("no display")), r"being built: it called sys.exit\('no display'\)"),
        (task(sim.FourValues), "step 1 of .* five values.*old Gym API.*terminated, truncated"),
        (task(lambda: wrappers.TimeLimit(sim.FourValues(), 5)), "step 1 of .*old Gym API"),
        (task(sim.BareReset), "first reset.*old Gym API"),
        (task(sim.BareReset, wrappers=[wrappers.FlattenObservation]), "first reset.*old Gym API"),
        (task(sim.UnseededReset), "first reset.*old Gym API"),
        (task(type("Old", (), {"step": None})), "not a Gymnasium environment.*old Gym API"),
        *(
            (task(sim.Pays, reward=reward), "step 1 of .*not a number. `step` must return one")
            for reward in (None, "1.0", np.ones(2), [1.0], 1j)
        ),
    ],
)
def test_a_broken_environment_is_refused_with_the_task_the_step_and_the_cure(broken, message):
    with pytest.raises(InputError, match=f"Task 't', .*{message}"):
        plan([broken])


@pytest.mark.parametrize("reward", [2, np.int8(2), np.float32([2]), np.array(2.0)])
def test_any_kind_of_number_is_a_reward(reward):
    assert returns(train([task(sim.Pays, reward=reward)], "scratch")) == [2, 2]


@pytest.mark.parametrize(
    ("cap", "where"), [(5, "step 837"), (300, "step 210 of an evaluation episode")]
)
def test_exiting_after_the_check_fails_the_run(cap, where):
    settings = {"steps_per_task": 896, "eval_max_steps": cap}
    with pytest.raises(TrainingError, match=f"Task 't', {where}: it called sys.exit"):
        train([task(sim.Fails, how="exit", at=210)], "scratch", settings)
    assert len(sim.Logged.log("closed")) == len(sim.Logged.log("built"))


def test_a_module_that_exits_on_being_imported_is_refused():
    Path("quits.py").write_text("raise SystemExit")
    Path("c.yaml").write_text("tasks: [{factory: 'quits:make'}]")
    with pytest.raises(InputError, match="Cannot load 'quits:make': SystemExit"):
        plan("c.yaml")


def test_an_episode_that_never_ends_keeps_the_checkpoints_header_small_and_resumes(tmp_path):
    checked, rng = plan([task(sim.Endless)]).tasks[0], np.random.default_rng(0)
    state, store = LanesState(rng), Store(tmp_path / "store")
    with contextlib.closing(Lanes(checked.task, checked.adapter, 1, state)) as lanes:
        for steps in (1000, 1000, 3):
            lanes.collect(steps, lambda _: rng.uniform(-1, 1, (1, 17)).astype(np.float32))
    key = store.put(state)
    assert int.from_bytes(store.read(key)[:8], "little") < 4000
    with contextlib.closing(Lanes(checked.task, checked.adapter, 1, store.get(key))) as lanes:
        assert (lanes.restarted, lanes.state.episodes[0].total) == (False, 2003)


def test_a_run_too_large_for_memory_is_refused_with_the_setting(monkeypatch):
    monkeypatch.setattr(room, "memory_limit", lambda: 16e9)
    settings = {"steps_per_task": 102_400, "observation_scale": 1}
    with pytest.raises(InputError, match=r"allows 16.0 GB.*28,224 features.*by learner.buffer"):
        plan([task(sim.Camera)], "scratch", settings, base=SMALL_SAC)
    assert plan([task(sim.Camera)], "scratch", settings | {"learner.buffer": 9000}, base=SMALL_SAC)


def test_the_memory_limit_of_a_group_above_the_process_counts(tmp_path):
    texts = {
        "proc/self/cgroup": "0::/job/step",
        "sys/fs/cgroup/job/memory.max": "1000000",
        "sys/fs/cgroup/job/step/memory.max": "max",
    }
    for name, text in texts.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    assert room.memory_limit(tmp_path) == 1_000_000


def test_a_scripts_registered_ids_and_made_classes_reach_every_process():
    Path("mine.py").write_text(f"""
import sys; sys.path.append({str(Path(sim.__file__).parent)!r})
import gymnasium as gym, repertoire, simulators

Made = type("Built", (simulators.Walk,), {{"pay": lambda self, action: float(2)}})
gym.register("Made-v0", "__main__:Made", kwargs={{"length": 3}})
gym.register("Short-v0", "simulators:Walk", kwargs={{"length": 4}})
tasks = [lambda: gym.make("Made-v0"), lambda: gym.make("Short-v0"), Made]
settings = {SMALL | {"workers": 2, "learner.environments": 1, "eval_episodes": 1}}
summary = repertoire.run(repertoire.Curriculum(tasks), "scratch", 0, settings=settings)
print([task["final_return"]["0"] for task in summary["methods"]["scratch"]["per_task"].values()])
""")
    done = subprocess.run([sys.executable, "mine.py"], capture_output=True, text=True)
    assert done.stdout == "[6.0, 4.0, 2.0]\n", done.stderr


def test_a_made_class_that_its_name_does_not_find_leaves_no_recipe():
    made = type("Unlisted", (sim.Walk,), {})
    assert (task(made).recipe(), task(sim.Walk).recipe()["factory"]) == (None, "simulators:Walk")


@pytest.mark.parametrize(("revisits", "expected"), [(True, 0), (False, 2)])
def test_an_arena_that_revisits_no_task_closes_the_earlier_ones(revisits, expected):
    closed = []

    class Counted(gym.Wrapper):
        def close(self):
            closed.append(self)

    still = types.SimpleNamespace(start=lambda _: None, act=lambda rows, _: np.zeros((1, 1)))
    with contextlib.closing(Arena(revisits=revisits)) as arena:
        for gravity in 1.0, 2.0, 3.0:
            task = Task("Pendulum-v1", kwargs={"g": gravity}, wrappers=[Counted])
            arena.play(task, still, [0], 2)
        assert len(closed) == expected


def test_few_copies_of_a_large_simulator_give_the_same_episodes():
    def played(metadata):
        made = []

        def marked(env):
            env.metadata = metadata
            made.append(env)
            return env

        push = types.SimpleNamespace(start=lambda _: None, act=lambda rows, _: rows[:, :1])
        with contextlib.closing(Arena()) as arena:
            episodes = arena.play(Task("Pendulum-v1", wrappers=[marked]), push, range(10), 20)
        return episodes.returns.tolist(), len(made)

    (few, opened), (many, usual) = played({"large": True}), played({})
    assert (few, opened, usual) == (many, 4, 10)
