"""Methods as recipes: each part alone, the aids on other methods, and the public names."""

import dataclasses
import re

import cloudpickle
import numpy as np
import pytest
from envs import Clock
from training import SMALL, SMALL_SAC, advance, cues, files, plan, train

import repertoire
from repertoire import InputError, Task, methods
from repertoire.core.catalogue import METHODS, find
from repertoire.launch.claims import refuse_changes
from repertoire.methods import (
    Abstaining,
    Blend,
    Candidates,
    Composition,
    LowRankModel,
    LowRanks,
    Method,
    Reuse,
    Situation,
    Sparsemax,
    Top1,
)
from repertoire.methods.amsc import AMSCPlus
from repertoire.networks.masks import Backbone
from repertoire.planning.plan import Planner
from repertoire.runs.tables import read_csv
from repertoire.tasks.curriculum_file import load_curriculum
from repertoire.tasks.profile import survey

CLASSES = {name: find("method", name, METHODS, Method) for name in METHODS}
SPARSE = {"tasks": "A-D2,A-D3", "steps_per_task": 1280, "eval_every": 640}


def weights(selector, similarities, **settings):
    situation = Situation(AMSCPlus.Settings(**settings), None, state=selector.new_state())
    return selector.weights(situation, Candidates(list("abc"), np.array(similarities), []))


def test_selectors_work_alone():
    assert weights(Top1(), [0.2, 0.4, 0.3]).tolist() == [0, 1, 0]
    assert weights(Sparsemax(), [0.4, 0.4, -0.9]) == pytest.approx([0.5, 0.5, 0])
    assert not weights(Abstaining(Top1()), [0.2, 0.4, 0.3]).any()
    assert weights(Abstaining(Top1()), [0.2, 0.4, 0.3], least_similarity=0.4).tolist() == [0, 1, 0]


def test_a_blend_of_low_rank_changes_keeps_the_backbones_leak():
    layers = {"hidden0": np.float32([[1]]), "policy": np.float32([[1]])}
    actor = LowRankModel.new(Backbone(layers, leak=0.2), 1, np.random.default_rng(0))
    shares = Composition({"own": 0.5, "prior": 0.5})
    blended = Blend().compose(None, shares, actor, lambda task: layers).actor
    assert blended.network()(np.float32([[-1]]))["policy"] == pytest.approx(-1.5 * 0.2 * 1.5)


def test_a_recipe_has_the_settings_of_its_parts_and_travels_to_a_worker():
    class Top1LoRA(Reuse):
        selector = Top1()
        form = LowRanks()

    job = plan(cues(), Top1LoRA, {"method": {"rank": 2, "samples": 32}})
    assert "storage" not in Top1LoRA.Settings.model_fields
    library = advance(cloudpickle.loads(cloudpickle.dumps(job))).library
    assert list(library.entry("t2").priors.values()) == [1]
    assert library.stored("t2").up["policy"].shape == (2, 2)


@pytest.mark.parametrize("name", METHODS)
def test_every_method_is_shallow_and_cites_its_paper(name):
    cls = CLASSES[name]
    assert len([base for base in cls.__mro__ if issubclass(base, Method)]) <= 3
    assert re.search(r"\b20\d\d\b", vars(cls)["__doc__"])


def test_the_public_names_are_listed_and_earlier_ones_remain():
    assert {*repertoire.__all__, "__version__", "methods"} <= set(dir(repertoire))
    assert all(hasattr(repertoire, name) for name in dir(repertoire))
    assert not {"importlib", "gymnasium", "Any"} & set(dir(repertoire))
    assert (methods.Keepsake, methods.Judged) == (methods.StoredTask, methods.Minibatch)
    assert methods.DenseModel({"a": 1}).having({"a": 2}).trainable == {"a": 2}


def test_scratch_with_the_aids_is_scratch_plus():
    aided, plus = (train("ct28", name, SPARSE) for name in ("scratch@aids=true", "scratch-plus"))
    assert files(aided.job)["training.csv"] == files(plus.job)["training.csv"]
    assert aided.library.entry("A-D3").policy == plus.library.entry("A-D3").policy


@pytest.mark.parametrize("name", ["sdw", "mosaic", "prognet", "cka-rl", "amsc-lora"])
def test_baselines_take_the_aids_and_resume_exactly(name):
    label = f"{name}@aids=true@redraw_after=1"
    whole, broken = (plan("ct28", label, SPARSE, out=out) for out in ("whole", "broken"))
    library = advance(whole).library
    training = read_csv(whole.folder.path / "training.csv")
    assert any(row["redraws"] != "0" for row in training)
    assert library.entry("A-D2").notes["competence"] is not None
    advance(broken, 27)
    advance(broken)
    assert files(broken) == files(whole)


def test_the_reference_of_an_aided_baseline_has_the_same_aids(tmp_path):
    planner = Planner(load_curriculum("ct8"), settings=SMALL)
    _, reference = planner.jobs("ewc@aids=true@novelty=0@strength=3", 0, tmp_path)
    assert reference.record.label == "scratch@aids=true@novelty=0"
    assert reference.design.aids.novelty == 0


def test_a_run_is_not_resumed_with_aids_that_it_began_without():
    train(cues(1), "finetune", iterations=1)
    with pytest.raises(InputError, match=r"method\.aids: False -> True"):
        refuse_changes([plan(cues(1), "finetune", {"method.aids": True})], ())


@pytest.mark.parametrize(
    ("label", "message"),
    [
        ("packnet@aids=true", "do not suit packnet"),
        ("amsc-plus@aids=false", "are part of amsc-plus"),
        ("finetune@novelty=0", "Add method.aids=true"),
        ("finetune@aids=3", "should be true or false"),
    ],
)
def test_aids_that_cannot_be_had_are_refused(label, message):
    with pytest.raises(InputError, match=message):
        plan(cues(1), label)


def test_the_first_input_is_from_the_runs_own_maze():
    def first_features(seed):
        job = plan("mg16", "sane", {"tasks": "BallLava-R2"}, seed=seed, out=str(seed))
        task = advance(job, 0).agent.progress.task
        own = survey(job.tasks[0].task.for_seed(seed), 1).first_features
        assert np.array_equal(task.first_inputs[0], task.adapter.inputs(own))
        return own.tobytes()

    assert len({first_features(seed) for seed in (0, 1, 2)}) > 1


def test_mosaic_keeps_its_performance_while_no_episode_ends():
    task = Task(Clock, kwargs={"length": 40}, score=(0, 80))
    folder = train([task], "mosaic", {"steps_per_task": 256}).job.folder
    performances = [float(row["performance"]) for row in read_csv(folder.path / "training.csv")]
    assert performances == [0, 0, 0.5, 0.5]


class Plain(Method):
    def new_actor(self):
        return methods.DenseModel.of(self.setup.architectures["actor"].new_mlp(self.rng))


class Replays(Plain):
    def replay(self, experience, minibatches, size):
        raise AssertionError("SAC never asks for it.")


class Cloning(methods.AbstractDense):
    def extra_loss(self, batch):
        return batch.outputs["value"].sum()


class Clones(Plain):
    def new_actor(self):
        return Cloning(super().new_actor().trainable)


@pytest.mark.parametrize(("method", "hook"), [(Replays, "replay"), (Clones, "extra_loss")])
def test_sac_refuses_what_it_would_ignore(method, hook):
    with pytest.raises(InputError, match=f"relies on .*{hook}.*sac would ignore"):
        train(cues(1, continuous=True), method, base=SMALL_SAC)


class Pulled(methods.AbstractDense):
    def penalty(self):
        return 1e3 * (self.trainable["heads"].biases["value"][0] - 5) ** 2


class PullsItsCritics(Plain):
    def new_critic(self, role):
        return Pulled(super().new_critic(role).trainable)


def test_sac_adds_a_critics_penalty():
    models = train(cues(1, continuous=True), PullsItsCritics, base=SMALL_SAC).agent.method.models
    # Adam moves it by the learning rate in each of 128 updates, as long as one pull prevails.
    assert models["critic2"].stored().biases["value"] == pytest.approx(0.128, rel=0.02)


class Resets(Plain):
    def after_iteration(self, iteration):
        self.models["critic2"] = dataclasses.replace(self.models["critic2"])
        iteration.reset_optimiser(["trunk", "heads"])


def test_resetting_the_actors_optimiser_spares_a_critic_that_was_not_rewritten():
    state = train(cues(1, continuous=True), Resets, base=SMALL_SAC).agent.learner.state
    kept = {role for role, groups in state.optimiser.items() if groups}
    assert (kept, set(state.targets)) == ({"critic1", "temperature"}, {"critic1"})
