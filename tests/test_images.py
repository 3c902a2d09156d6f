"""Convolutional encoders, stacked frames, and the benchmarks that use them."""

from pathlib import Path

import gymnasium as gym
import jax
import numpy as np
import onnxruntime
import pytest
from envs import Recall, Spot
from gymnasium import spaces
from scipy.signal import correlate
from training import advance, files, plan, train

import repertoire
from repertoire import Agent, InputError, Task
from repertoire.networks.convolution import convolve
from repertoire.planning.plan import Planner
from repertoire.tasks.curriculum_file import load_curriculum
from repertoire.tasks.images import Encoder, Picture
from repertoire.tasks.observations import ObservationLayout

QUICK = {"learner": {"learning_rate": 3e-3, "discount": 0.5}, "eval_episodes": 20}
EYES = QUICK | {"encoder": [[8, 3, 2]]}


def spot(name="spot", **kwargs):
    return Task(Spot, name=name, kwargs=kwargs, score=(0, 1))


def exported(library, task):
    library.export(task, "policy.onnx")
    return onnxruntime.InferenceSession("policy.onnx")


def test_a_convolution_equals_scipys_under_numpy_and_jax():
    rng, layer = np.random.default_rng(0), (2, 3, 2)
    image, kernel = rng.random((6, 8, 4), np.float32), rng.random((2, 3, 3, 4), np.float32)
    shapes = Encoder(6, 8, 4, (layer,), compact=False).shapes
    padded = np.pad(image, ((0, 1), (0, 1), (0, 0)))
    expected = np.concatenate([correlate(padded, k, "valid")[::2, ::2] for k in kernel], axis=-1)
    for flat in image.reshape(1, -1), jax.numpy.asarray(image.reshape(1, -1)):
        found = convolve(flat, kernel.reshape(2, -1), None, layer, shapes)
        assert np.allclose(found.reshape(expected.shape), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("shape", "frames", "expected"),
    [
        ((210, 160, 3), 1, (210, 160, 3)),
        ((4, 84, 84), 1, (84, 84, 4)),
        ((84, 84), 4, (84, 84, 4)),
        ((2, 20, 30, 3), 1, (20, 30, 6)),
        ((10, 10, 10), 1, (10, 10, 10)),
        ((12, 12), 1, None),
        ((4, 3, 2), 1, None),
    ],
)
def test_images_are_found_whichever_way_their_channels_lie(shape, frames, expected):
    space = spaces.Box(0, 255, shape, np.uint8)
    layout = ObservationLayout.of(space, frames)
    picture = Picture.find(layout, space, np.full((1, layout.size), 200))
    assert (picture and picture.shape(layout)) == expected


def test_a_grid_of_categories_becomes_one_hot_channels():
    adapter = plan("mg10", settings={"encoder": "auto", "tasks": "SimpleCrossingS9N1-860"})
    adapter, grid = adapter.tasks[0].adapter, np.zeros((7, 7, 3), np.uint8)
    grid[1, 2] = 8, 1, 0
    pixels = adapter.inputs(adapter.observations.encode(grid))[:-1].reshape(7, 7, 3, 12)
    assert pixels.dtype == np.uint8
    assert np.array_equal(pixels, 255 * np.eye(12)[grid])


def test_masks_learn_from_pixels_resume_compress_and_export():
    tasks = [spot("grey"), spot("colour", channels=3, first=True)]
    settings = EYES | {"steps_per_task": 2560, "eval_every": 2560, "method.samples": 32}
    whole, broken = (plan(tasks, "amsc", settings, out=out) for out in "ab")
    library = advance(whole).library
    for iterations in 45, None:
        advance(broken, iterations)
    assert files(broken) == files(whole)
    assert library.stored("grey").scores["conv0"].shape == (8, 27)
    for task in tasks:
        assert library.entry(task.name).score >= 0.9
        images = np.array([task.make().reset(seed=seed)[0] for seed in range(30)])
        actions = library.policy(task.name).batch(images)
        assert np.array_equal(
            exported(library, task.name).run(None, {"observation": images})[0], actions
        )
    packed = library.compress("packed").policy("colour")
    assert [packed(image) for image in images] == actions.tolist()


def test_an_image_inside_a_dict_exports():
    library = train([spot(inside=True)], "lora", EYES).library
    seen = [spot(inside=True).make().reset(seed=seed)[0] for seed in range(30)]
    batch = {key: np.array([each[key] for each in seen]) for key in seen[0]}
    feed = {f"observation.{key}": values for key, values in batch.items()}
    expected = [library.policy("spot")(each) for each in seen]
    assert exported(library, "spot").run(None, feed)[0].tolist() == expected
    assert library.policy("spot").batch(batch).tolist() == expected


def test_replayed_images_stay_8_bit():
    memory = train([spot()], "clear", EYES).agent.method.memory.kept.columns
    assert (memory["inputs"].dtype, memory["inputs"].shape[1]) == (np.uint8, 101)


@pytest.mark.parametrize("method", ["packnet", "ewc", "mask-lc", "audition"])
def test_other_methods_train_their_kernels(method):
    library = train([spot("a"), spot("b")], method, EYES).library
    assert library.stored("b").network().weights["conv0"].any()


@pytest.mark.parametrize(
    ("tasks", "label", "message"),
    [
        ([spot()], "prognet", "prognet cannot use a convolutional encoder"),
        ([spot(), spot("big", side=20)], "amsc", "cannot read images of 10×10 and 20×20"),
        ([Task("CartPole-v1")], "amsc", "needs an image in every task"),
    ],
)
def test_what_an_encoder_cannot_do_is_refused(tasks, label, message):
    with pytest.raises(InputError, match=message):
        plan(tasks, label, EYES)


def test_only_auto_convolves_unasked():
    curriculum = repertoire.Curriculum([spot(side=40)])
    (notice,) = repertoire.check(curriculum)["notices"]
    assert "read by a fully connected network" in notice
    assert repertoire.check(curriculum, preset="auto")["notices"] == []
    env = curriculum.tasks[0].make()
    agent = Agent(env.observation_space, env.action_space, preset="auto")
    assert agent.library.manifest.sizes.encoder.layers == ((16, 8, 4), (32, 4, 2))


def test_auto_standardises_a_layer_for_discrete_actions_unless_the_library_is_plain():
    def standardises(task, library=None):
        planner = Planner(repertoire.Curriculum([task]), "auto", {"learner.name": "ppo"}, library)
        (job,) = planner.jobs("scratch", 0, Path(), reference=False)
        return job.design.learner_settings.layer_norm

    assert standardises(spot())
    assert standardises(Task("FrozenLake-v1"))
    assert not standardises(Task("Pendulum-v1"))
    advance(plain := plan([spot()], "amsc", EYES))
    assert not standardises(spot("next"), plain.folder.library)


def test_auto_makes_fewer_updates_on_images_unless_told_otherwise():
    def epochs(task, settings=None, library=None, preset="auto"):
        planner = Planner(repertoire.Curriculum([task]), preset, settings or {}, library)
        (job,) = planner.jobs("scratch", 0, Path(), reference=False)
        return job.design.learner_settings.epochs

    assert epochs(spot()) == 2
    assert epochs(spot(), {"learner.epochs": 3}) == 3
    assert epochs(spot(), {"encoder": "flat"}) == 4
    assert epochs(spot(), {"encoder": "auto"}, preset="tuned") == 4
    assert epochs(Task("FrozenLake-v1")) == 4
    advance(first := plan([spot()], "amsc", EYES))
    assert epochs(spot("next"), library=first.folder.library) == 2


def test_a_standardised_layer_stays_with_its_library_and_exports():
    job = plan([spot()], "amsc", EYES | {"learner.layer_norm": True})
    library = advance(job).library
    assert library.stored("spot").network().style == "normalised"
    later = plan([spot("next")], "amsc", EYES, out="later", library=job.folder.library)
    assert later.design.learner_settings.layer_norm
    with pytest.raises(InputError, match="The library's networks have"):
        plan([spot("next")], "amsc", {"learner.layer_norm": False}, library=job.folder.library)
    images = np.array([spot().make().reset(seed=seed)[0] for seed in range(30)])
    actions = exported(library, "spot").run(None, {"observation": images})[0]
    assert np.array_equal(actions, library.policy("spot").batch(images))


def test_a_first_progressive_column_is_the_standardised_network():
    library = train([spot()], "prognet", QUICK | {"learner.layer_norm": True}).library
    chain, inputs = library.stored("spot"), np.ones((1, 101), np.float32)
    assert chain.parts[0].mlp.style == "normalised"
    assert np.allclose(chain.network()(inputs)["value"], chain.parts[0].mlp(inputs)["value"])


def test_frames_give_a_policy_its_own_history():
    task = Task(Recall, name="recall", frames=2, score=(0, 1))
    library = train([task], "scratch", QUICK | {"steps_per_task": 2048, "eval_every": 2048}).library
    assert repertoire.evaluate(library)[0]["score"] == 1
    policy = library.policy("recall")
    for bit in 0, 1:
        policy.reset()
        policy([2 * bit - 1])
        assert policy([0]) == bit
    stacks = np.float32([[[-1], [0]], [[1], [0]]])
    assert policy.batch(stacks).tolist() == [0, 1]
    assert exported(library, "recall").run(None, {"observation": stacks})[0].tolist() == [0, 1]


def test_minatar_repeats_from_a_seed():
    def episode(env):
        env.reset(seed=1)
        return [env.step(n % 6)[0].tobytes() for n in range(40)]

    for task in load_curriculum("minatar").pick(["1-breakout", "2-space_invaders", "6-freeway"]):
        env = task.make()
        assert episode(env) == episode(env) == episode(task.make())


@pytest.mark.parametrize("number", [2, 8])
def test_a_crossing_is_minigrids_own_under_its_layout_seed(number):
    task = load_curriculum("mg10").tasks[number]
    kind, layout = task.name.split("-")
    ours, theirs = task.make(), gym.make(f"minigrid:MiniGrid-{kind}-v0")
    ended = True
    for action in np.random.default_rng(0).choice(3, 700, p=[0.2, 0.2, 0.6]):
        if ended:
            assert np.array_equal(ours.reset(seed=1)[0], theirs.reset(seed=int(layout))[0]["image"])
        (seen, *outcome), (expected, *their_outcome) = ours.step(action), theirs.step(action)
        assert np.array_equal(seen, expected["image"])
        assert outcome == their_outcome
        ended = any(outcome[1:3])


def test_each_crossing_keeps_one_layout():
    def layout(task, seed):
        env = task.make()
        env.reset(seed=seed)
        return env.unwrapped.grid.encode().tobytes()

    tasks = load_curriculum("mg10").tasks
    assert all(layout(task, 0) == layout(task, 1) for task in tasks)
    assert len({layout(task, 0) for task in tasks}) == 10
