import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from training import cues, plan, train

import repertoire
from repertoire import InputError, Library, Task
from repertoire.core.store import Store
from repertoire.methods import Record
from repertoire.networks.mlp import MLP

IMAGES = np.random.default_rng(0).integers(0, 255, (200, 12, 12), np.uint8)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    settings = {"tasks": "A-D2,B-D2,A-D3", "steps_per_task": 10_240}
    return train("ct8", "amsc", settings, base={}, out=tmp_path_factory.mktemp("ct")).job.folder


@pytest.fixture
def library(trained):
    return Library.open(shutil.copytree(trained.library, "library"))


def actions(library, task):
    return list(map(library.policy(task), IMAGES))


def test_eval_repeats_the_runs_last_scores(trained, library, cli):
    last = {row.task: row.score for row in trained.evaluations()}
    assert {row["task"]: row["score"] for row in repertoire.evaluate(library)} == last
    assert last["A-D2"] == 1
    assert cli("eval", "library", "--task", "A-D2")[1].split()[-3:] == ["A-D2", "1.000", "1.000"]
    assert "Did you mean 'A-D3'" in cli("eval", "library", "--task", "a-d3")[2]


def test_the_same_family_is_the_most_similar_and_is_reused(library):
    assert library.similarities()[2, 0] > library.similarities()[2, 1]
    assert np.diag(library.similarities()) == pytest.approx(1)
    assert library.entry("A-D3").priors == {"A-D2": 1}


def test_policies_are_scored_on_tasks_they_have_not_seen(library):
    Path("other.yaml").write_text("extends: ct8\ntasks: [A-D2, D-D3, CartPole-v1]")
    rows = repertoire.evaluate(library, "A-D2", on="other.yaml")
    assert [row["score"] for row in rows] == [1, 0, None]
    assert "do not fit 'CartPole-v1'" in rows[2]["notice"]


def test_a_gif_shows_the_episode(library, cli):
    assert cli("eval", "library", "--task", "A-D2", "--gif", "a.gif")[0] == 0
    with Image.open("a.gif") as gif:
        assert gif.n_frames == 8
    assert cli("eval", "library", "--gif", "a.gif")[0] == 2


def test_a_new_process_and_onnxruntime_alone_pick_the_same_actions(library, cli):
    np.save("images.npy", IMAGES)
    assert cli("library", "export", "library", "--task", "A-D3", "--out", "p.onnx")[0] == 0
    script = """
import numpy, onnxruntime
images = numpy.load("images.npy")
print(onnxruntime.InferenceSession("p.onnx").run(None, {"observation": images})[0].tolist())
import repertoire
print(list(map(repertoire.Library.open("library").policy("A-D3"), images)))
"""
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert printed.splitlines() == [str(actions(library, "A-D3"))] * 2
    assert len(set(actions(library, "A-D3"))) > 1


def test_compressing_keeps_every_action_in_28_kib_and_can_be_continued(library, cli):
    assert cli("library", "compress", "library", "--out", "small")[0] == 0
    small = Library.open("small")
    for task in library.tasks:
        assert actions(small, task) == actions(library, task)
    settings = {"tasks": "B-D3", "steps_per_task": 2048}
    assert train("ct8", "amsc", settings, base={}, library="small").library.entry("B-D3").priors
    assert "already exists" in cli("library", "compress", "library", "--out", "small")[2]
    assert small.size("A-D2") <= 28 * 1024
    packed = small.stored("A-D2")
    assert (
        sum(bits.nbytes for bits in [*packed.positive.values(), *packed.strong.values()]) == 27_400
    )


def test_a_continued_run_reuses_and_leaves_the_old_library_alone(library):
    before = {path.name: path.read_bytes() for path in library.path.iterdir()}
    settings = {"tasks": "B-D3", "steps_per_task": 2048}
    grown = train("ct8", "amsc", settings, base={}, library="library", seed=5).library
    assert grown.tasks == [*library.tasks, "B-D3"]
    assert grown.entry("B-D3").priors == {"B-D2": 1}
    assert grown.manifest.shared == library.manifest.shared
    assert grown.manifest.tasks[:3] == library.manifest.tasks
    assert before == {path.name: path.read_bytes() for path in library.path.iterdir()}


@pytest.mark.parametrize(
    ("curriculum", "method", "settings", "message"),
    [
        ("ct8", "amsc", {}, "already has a task named 'A-D2'"),
        ("mg16", "amsc", {}, "needs observations of size 147, and the library has 144"),
        (["Pendulum-v1"], "amsc", {}, "is discrete"),
        (["CartPole-v1"], "amsc", {"learner.hidden": [8]}, "hidden"),
        (["CartPole-v1"], "amsc@embedding=frechet", {}, "was made with"),
        (["CartPole-v1"], "finetune", {}, "finetune cannot reuse 'A-D2'"),
        (["CartPole-v1"], "ewc", {}, "cannot start from a library"),
    ],
)
def test_what_does_not_fit_a_library_is_refused(library, curriculum, method, settings, message):
    with pytest.raises(InputError, match=message):
        plan(curriculum, method, settings, base={}, library="library")


def test_reserved_room_admits_a_larger_task():
    settings = {"reserve": {"observations": 6, "actions": 3}, "method.samples": 16}
    first = train(["CartPole-v1"], "amsc", settings).library
    larger = Task("Acrobot-v1", kwargs={"max_episode_steps": 20}, score=(-20, 0))
    grown = train([larger], "amsc", {"method.samples": 16}, library=first.path, out="next").library
    assert grown.entry("Acrobot-v1").priors == {"CartPole-v1": 1}


def test_removing_a_task_leaves_the_others_and_lets_it_be_learned_again(library, cli):
    before = {task: actions(library, task) for task in ("B-D2", "A-D3")}
    assert cli("library", "remove", "library", "--task", "A-D2")[0] == 0
    after = Library.open("library")
    assert {task: actions(after, task) for task in after.tasks} == before
    assert after.manifest.tasks == library.manifest.tasks[1:]
    assert plan("ct8", settings={"tasks": "A-D2"}, base={}, library="library").library


def test_an_unfinished_runs_library_cannot_be_trimmed():
    with pytest.raises(InputError, match="unfinished run"):
        Library.open(train(cues(), "scratch", iterations=3).library.path).remove("t0")


def flip_a_byte(path):
    content = bytearray(path.read_bytes())
    content[-1] ^= 1
    path.write_bytes(content)


def edit(path, old, new):
    path.write_text(path.read_text().replace(old, new))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda manifest, data: flip_a_byte(data), "does not match its checksum"),
        (lambda manifest, data: data.unlink(), "is missing"),
        (lambda manifest, data: manifest.write_text("{"), "is damaged"),
        (lambda manifest, data: manifest.write_text("[]"), "no format version"),
        (lambda manifest, data: manifest.unlink(), "is not a library"),
        (lambda manifest, data: edit(manifest, '"seed": 0', '"seed": 1'), "match its checksum"),
        (lambda manifest, data: edit(manifest, '"format": 1', '"format": 9'), "Upgrade Repertoire"),
    ],
)
def test_a_damaged_or_newer_library_gets_one_message(library, cli, damage, message):
    damage(Path("library/library.json"), min(library.path.glob("*.safetensors")))
    status, _, err = cli("library", "show", "library")
    assert (status, message in err, err.count("\n")) == (2, True, 1)


def test_opening_a_library_imports_nothing_and_eval_imports_the_users_module(tmp_path):
    Path("mine").mkdir()
    Path("mine/loud.py").write_text(
        "print('imported')\nfrom repertoire.tasks.probes import Cue\n"
        + "def make(): return Cue(False, False)"
    )
    Path("mine/c.yaml").write_text("tasks: [{factory: 'loud:make', score: [0, 1]}]")
    path = train("mine/c.yaml", "scratch").library.path
    script = f"""
import repertoire
repertoire.Library.open("{path}").policy("make")
print("open")
repertoire.evaluate("{path}")
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "open\nimported\n"


def test_a_library_holds_only_the_built_in_kinds(tmp_path):
    class Custom(MLP, Record):
        pass

    key = Store(tmp_path).put(Custom({}))
    with pytest.raises(InputError, match="unknown kind"):
        Store(tmp_path, built_in_only=True).get(key)
    with pytest.raises(TypeError, match="Custom"):
        Store(tmp_path, built_in_only=True).put(Custom({}))


def test_forgetting_is_measured_from_what_was_stored():
    settings = {"tasks": "A-D2,B-D2", "steps_per_task": 10_240}
    job = train("ct8", "amsc@storage=ternary@storage_threshold=99", settings, base={}).job
    assert [row.score for row in job.folder.evaluations() if row.task == "A-D2"][-2:] == [1, 0]
    assert json.loads((job.folder.library / "library.json").read_text())["format"] == 1


def test_small_scores_are_the_fragile_ones(library):
    lowest, _, highest = repertoire.perturb(library, [0.25], [0.5])
    assert lowest["gates"] > 0.3 > 0.02 > highest["gates"]
    assert {
        (r["gates"], r["actions"], r["return"]) for r in repertoire.perturb(library, [1], [0])
    } == {(0, 0, 0)}
