import json
from pathlib import Path

import equinox as eqx
import jax
import numpy as np
import optax
import pytest

from repertoire import TrainingError
from repertoire.contract import check_contract
from repertoire.core.catalogue import EMBEDDINGS, METHODS, find
from repertoire.methods import DenseModel, Method

LEARNERS = {name: find("method", name, METHODS, Method).learners for name in METHODS}
PAIRS = [(name, learner) for name, learners in LEARNERS.items() for learner in learners]
FORGETFUL = {
    "finetune",
    "ser-surprise",
    "ser-reservoir",
    "clear",
    "sdw",
    "clonex",
    "ewc",
    "owl",
    "jtl",
    "window",
}
VARIANTS = [f"amsc@embedding={name}" for name in EMBEDDINGS if name != "wasserstein"]


@pytest.mark.parametrize(("name", "learner"), PAIRS + [(label, "ppo") for label in VARIANTS])
def test_every_method_keeps_the_contract(name, learner):
    settings = {}
    if name == "amsc-oracle":
        measured = {"format": 1, "transfer": {"first": {}, "second": {"first": 0.5}}}
        Path("transfer.json").write_text(json.dumps(measured))
        settings["method.transfer"] = "transfer.json"
    kept = set(check_contract(name, learner, settings))
    assert kept >= {
        "learns a probe task",
        "learns a second task",
        "resumes exactly",
        "reloads",
        "exports",
    }
    forgets = name in FORGETFUL or (name, learner) == ("cka-rl", "ppo")
    assert ("leaves old tasks bit-identical" in kept) == (not forgets)


class Plain(Method):
    learners = ("ppo",)

    def new_actor(self):
        return DenseModel.of(self.setup.architectures["actor"].new_mlp(self.rng))


class HiddenState(Plain):
    def __init__(self, settings, setup):
        super().__init__(settings, setup)
        self._calls = 0

    def bonus(self, experience):
        self._calls += 1
        return np.full(experience.rewards.shape, 0.01 * self._calls)


class Frozen(DenseModel):
    def restrict(self, changes):
        return changes | {g: zeros(changes[g]) for g in ("trunk", "heads")}


def zeros(tree):
    return jax.tree.map(lambda leaf: 0 * leaf, tree)


class NeverLearns(Plain):
    def new_actor(self):
        mlp = self.setup.architectures["actor"].new_mlp(self.rng)
        return Frozen.of(zeros(mlp))


class LearnsOnce(Plain):
    def new_actor(self):
        return Frozen.of(self.policy()) if self.models else super().new_actor()


class KeepsJaxState(Plain):
    """Trains a curiosity model of its own, so its checkpoint holds a layer, a state and a key."""

    optimiser = optax.adam(1e-2)

    def __init__(self, settings, setup):
        super().__init__(settings, setup)
        self.key = jax.random.key(setup.seed)
        self.predictor = eqx.nn.MLP(3, 1, 4, 1, key=self.key)
        self.moments = self.optimiser.init(eqx.filter(self.predictor, eqx.is_array))

    def bonus(self, experience):
        self.key, key = jax.random.split(self.key)
        inputs = experience.features[0, 0, :3] + jax.random.normal(key, (3,))
        error, gradients = eqx.filter_value_and_grad(lambda p: p(inputs)[0] ** 2)(self.predictor)
        updates, self.moments = self.optimiser.update(gradients, self.moments)
        self.predictor = eqx.apply_updates(self.predictor, updates)
        return np.full(experience.rewards.shape, 0.01 * float(error))


def test_a_method_may_keep_optax_states_equinox_layers_and_keys():
    assert "resumes exactly" in list(check_contract(KeepsJaxState, "ppo"))


class Meddles(Plain):
    def finish_task(self):
        for task in self.setup.library.tasks:
            self.setup.library.replace(task, self.policy())


@pytest.mark.parametrize(
    ("method", "promise"),
    [
        (HiddenState, "resumes exactly"),
        (NeverLearns, "learns a probe"),
        (LearnsOnce, "learns a second"),
        (Meddles, "bit-identical"),
    ],
)
def test_the_contract_catches_a_broken_method(method, promise):
    with pytest.raises(TrainingError, match=promise):
        list(check_contract(method, "ppo"))


def test_check_puts_a_users_method_through_the_contract(cli):
    status, out, _ = cli("check", "--method", "test_contract:Plain")
    assert (
        status,
        "on ppo: learns a probe task, learns a second task, resumes exactly" in out,
    ) == (0, True)
    status, _, err = cli("check", "--method", "test_contract:HiddenState")
    assert (status, "resumes exactly" in err) == (1, True)


def test_a_pair_that_does_not_exist_is_refused_with_those_that_do(cli):
    status, _, err = cli("run", "ct8", "--method", "owl", "--set", "learner.name=sac")
    assert status == 2
    assert "owl does not run on sac" in err
    assert "mask-blc" in err
    assert "sane" not in err
