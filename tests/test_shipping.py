"""Deploying a policy: batches, sampled actions, exports, and acting without JAX."""

import subprocess
import sys

import gymnasium as gym
import numpy as np
import onnxruntime
import pytest
from training import SMALL_FAST, train

import repertoire
from repertoire import InputError, Task


@pytest.fixture(scope="module")
def pendulum(tmp_path_factory):
    task, out = Task("Pendulum-v1", name="p"), tmp_path_factory.mktemp("pendulum")
    return train([task], "audition", {"steps_per_task": 128}, base=SMALL_FAST, out=out).library


def test_a_batch_equals_single_calls(pendulum):
    policy, rows = pendulum.policy("p"), np.random.default_rng(0).normal(size=(5, 3))
    assert np.allclose(policy.batch(rows), [policy(row) for row in rows], atol=1e-6)
    assert policy.batch([]).shape == (0, 1)
    with pytest.raises(InputError, match=r"shape \(\), not \(3,\)"):
        policy.batch(rows[0])
    with pytest.raises(InputError, match="holds nan"):
        policy.batch(np.full((2, 3), np.nan))


def test_opening_a_library_and_acting_imports_no_jax(pendulum):
    script = """
import sys, repertoire
library = repertoire.Library.open(sys.argv[1])
print(library.policy("p")([1, 0, 0])[0], library.selector().act([1, 0, 0])[0])
assert not {"jax", "equinox", "scipy"} & sys.modules.keys()
"""
    out = subprocess.check_output([sys.executable, "-c", script, pendulum.path], text=True)
    assert np.float32(out.split()).tolist() == [pendulum.policy("p")([1, 0, 0])[0]] * 2


def test_an_export_gives_nan_for_nan_and_can_flag_it(pendulum):
    rows = {"observation": np.float32([[0, 1, np.nan], [0, 1, 0], [np.inf, 0, 0]])}
    pendulum.export("p", "plain.onnx")
    model = onnxruntime.InferenceSession("plain.onnx")
    (actions,) = model.run(None, rows)
    assert np.isnan(actions).ravel().tolist() == [True, False, True]
    metadata = model.get_modelmeta().custom_metadata_map
    assert (metadata["task"], metadata["version"]) == ("p", repertoire.__version__)
    pendulum.export("p", "flagged.onnx", flag=True)
    _, valid = onnxruntime.InferenceSession("flagged.onnx").run(None, rows)
    assert valid.tolist() == [False, True, False]


class Alternate(gym.Env):
    """It pays for a change of action and shows nothing, so only a policy that samples is paid."""

    observation_space, action_space = gym.spaces.Discrete(1), gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.taken = []
        return 0, {}

    def step(self, action):
        self.taken.append(action)
        return 0, float(len(set(self.taken[-2:])) - 1), False, len(self.taken) == 21, {}


ALTERNATE = [Task(Alternate, name="a", score=(0, 10))]


def test_sampling_is_stored_where_it_validates_better(cli):
    library = train(ALTERNATE, "scratch", {"sample_actions": "best", "eval_episodes": 10}).library
    entry, zeros = library.entry("a"), np.zeros(200, int)
    assert (entry.sampled, entry.score > 0.7) == (True, True)
    assert repertoire.evaluate(library)[0]["return"] == entry.mean_return
    assert repertoire.evaluate(library, sample=False)[0]["return"] == 0
    first, second = (library.policy("a", seed=1).batch(zeros) for _ in range(2))
    assert np.array_equal(first, second)
    for flags, kinds in ([], 2), (["--greedy"], 1):
        cli("library", "export", library.path, "--task", "a", "--out", "a.onnx", "--flag", *flags)
        model = onnxruntime.InferenceSession("a.onnx")
        assert len(set(model.run(None, {"observation": zeros})[0])) == kinds
    assert model.run(None, {"observation": np.array([0, 1])})[1].tolist() == [True, False]


def test_continuous_actions_are_not_sampled(pendulum):
    with pytest.raises(InputError, match="Only discrete actions"):
        pendulum.policy("p", sample=True)
