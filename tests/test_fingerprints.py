"""Changed code or data is never taken for what a run was trained on, and unchanged always is."""

import functools
import importlib
import json
import os
import subprocess
import sys
import threading
import types
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from training import plan, train

import repertoire
from repertoire import InputError, Task
from repertoire.core.digests import Digests
from repertoire.launch.claims import refuse_changes
from repertoire.runs.record import RunRecord
from repertoire.tasks.probes import Cue


class Priced(Cue):
    def __init__(self, prices=None):
        super().__init__(False, False)


class Feed:
    def __init__(self, **fields):
        vars(self).update(fields)

    def __repr__(self):
        return f"Feed #{id(self)}"

    @functools.cached_property
    def mean(self):
        return 1.0

    def make(self):
        return Priced(self)


def record(*tasks, method="scratch"):
    return plan(list(tasks), method).record


def prices(middle):
    values = np.arange(100.0)
    values[10:90] = middle
    return values


WAYS = {
    "kwargs": lambda data: Task(Priced, kwargs={"prices": data}),
    "closure": lambda data: Task(lambda: Priced(data)),
    "default": lambda data: Task(lambda given=data: Priced(given)),
    "comprehension": lambda data: Task(lambda: next(Priced(data) for _ in "a")),
    "partial": lambda data: Task(functools.partial(Priced, data)),
    "method": lambda data: Task(Feed(data=data).make),
    "wrapper": lambda data: Task(Priced, wrappers=[lambda env: (env, data)[0]]),
    "class": lambda data: Task(type("Made", (Priced,), {"data": data})),
}


@pytest.mark.parametrize("way", WAYS)
def test_a_change_in_the_middle_of_a_frame_is_refused(way):
    frame = pytest.importorskip("pandas").DataFrame

    def job(middle):
        return plan([WAYS[way](frame({"price": prices(middle), "name": "a"}))], "scratch")

    first = job(1)
    first.folder.write_record(first.record)
    refuse_changes([job(1)], [])
    with pytest.raises(InputError, match="trained differently"):
        refuse_changes([job(2)], [])


def ring(value):
    nodes = [Feed(value=number) for number in range(1200)]
    for number, node in enumerate(nodes):
        node.links = {nodes[number - 1], nodes[number - 2]}
    nodes[600].value = -value
    return nodes[0]


KINDS = {
    "object": lambda n: Feed(table=prices(n)),
    "ring": ring,
    "tuple keys": lambda n: {(0, 1): n},
    "long list": lambda n: [0] * 500 + [n] + [0] * 500,
    "dtype": lambda n: np.zeros(2, [np.uint8, np.int8][n - 1]),
    "objects": lambda n: np.array([Feed(n=n), None]),
    "lambda": lambda n: lambda x: x * n,
    "deep swap": lambda n: Feed(a=[[[[[[n]]]]]], b=[[[[[[3 - n]]]]]]),
    "seed": np.random.default_rng,
    "beside a lock": lambda n: Feed(lock=threading.Lock(), n=n),
    "space": lambda n: gym.spaces.Box(0, prices(n), dtype=float),
    "jax": lambda n: importlib.import_module("jax.numpy").asarray(prices(n)),
}


@pytest.mark.parametrize("kind", KINDS)
def test_any_value_counts_with_its_content(kind):
    first, again, other = (Digests().summary(KINDS[kind](n)) for n in (1, 1, 2))
    assert first == again != other


def test_using_an_object_does_not_change_it():
    feed = Feed(rng=np.random.default_rng(), seeded=np.random.default_rng(1), _cache={})
    before = Digests()(feed)
    feed.rng, feed._cache["mean"] = np.random.default_rng(), feed.mean + feed.seeded.random()
    assert Digests()(feed) == before


def test_checksums_are_equal_from_one_process_to_the_next():
    script = """
import dataclasses, enum
from repertoire.core.digests import Digests

class Kind(enum.Enum):
    A = 1

@dataclasses.dataclass(eq=False)
class Node:
    name: str
    near: set

    def known(self):
        return self.name in {"a", "b", "c", "d"}

nodes = [Node(name, {Kind.A, *"wxyz"}) for name in {*"abcdefgh"}]
for node in nodes:
    node.near.update(nodes)
print(Digests()([{node.name: node for node in nodes}, object()]))
"""
    first, second = (
        subprocess.check_output(
            [sys.executable, "-c", script], env=os.environ | {"PYTHONHASHSEED": n}
        )
        for n in "12"
    )
    assert (first, len(first)) == (second, 65)


def test_large_data_stays_out_of_the_record_and_a_plain_list_stays_in_the_recipe():
    array = np.arange(100_000.0)
    large = record(WAYS["closure"](array), WAYS["kwargs"](array))
    assert len(large.model_dump_json()) < 5000
    assert WAYS["kwargs"]([*range(1000)]).recipe()["kwargs"] == {"prices": [*range(1000)]}


def test_only_the_options_that_a_factory_reads_count():
    def of(**fields):
        options = types.SimpleNamespace(**fields)
        return record(Task(lambda: Priced(options.mass), name="t"))

    assert of(mass=1, seed=1).differences(of(mass=1, seed=2)) == []
    (change,) = of(mass=1).differences(of(mass=2))
    assert change.endswith("captured.options.mass: 1 -> 2")


@pytest.mark.parametrize("env", ["Mine-v0", lambda: gym.make("Mine-v0")])
def test_a_registration_counts(monkeypatch, env):
    def of(middle):
        spec = gym.envs.registration.EnvSpec("Mine-v0", Priced, kwargs={"prices": prices(middle)})
        monkeypatch.setitem(gym.registry, "Mine-v0", spec)
        return record(env)

    assert of(1).differences(of(1)) == []
    assert of(1).differences(of(2)) == ["the source code of gym.register('Mine-v0')"]


NOTEBOOK = """
import numpy as np
from repertoire import Task
from repertoire.tasks.probes import Cue

class Table:
    def __init__(self, rows):
        self.rows = rows

def helper():
    return 11

class Mine(Cue):
    fee = 22

    def __init__(self, table=None, noise=None):
        super().__init__(False, False)

    @staticmethod
    def tax(rate=33):
        return 44 + helper() + LIMIT

    @property
    def bonus(self):
        return 55

    def unused(self):
        return 66

LIMIT, table, mass, seeds = 77, Table([88]), 0.5, [0]
tasks = [
    Task(Mine, name="kwargs", kwargs={"table": table, "noise": np.arange(450.0)}),
    Task(lambda: Mine(table, mass), name="closure", score=(0, 1)),
]
"""


@pytest.fixture
def notebook(monkeypatch):
    """Run a cell as a notebook does, and give the tasks that it makes."""

    def run(cell):
        monkeypatch.setitem(sys.modules, "__main__", module := types.ModuleType("__main__"))
        exec(cell, vars(module))
        return module.tasks

    return run


@pytest.mark.parametrize(
    ("number", "named"),
    [("11", "tax"), ("22", "fee"), ("33", "tax"), ("44", "tax"), ("55", "bonus"), ("77", "tax")],
)
def test_all_of_a_notebooks_class_counts(notebook, number, named):
    first = record(notebook(NOTEBOOK)[0])
    assert first.differences(record(notebook(NOTEBOOK.replace(number, "9"))[0])) == [
        f"the source code of __main__:Mine.{named} or a value that it reads"
    ]


def test_the_rest_of_a_notebook_does_not_count(notebook):
    edited = "# A comment.\n" + NOTEBOOK.replace("[0]", "[0, 1]")
    assert record(*notebook(NOTEBOOK)).differences(record(*notebook(edited))) == []


@pytest.mark.parametrize(
    ("folder", "edited"),
    [("my-packages", "world"), ("my-packages", "physics"), ("site-packages", "world")],
)
def test_a_module_counts_wherever_it_is(monkeypatch, folder, edited):
    Path(folder).mkdir()
    Path(folder, "physics.py").write_text("def pull(): return 1\n")
    Path(folder, "world.py").write_text(
        "from physics import pull\nfrom repertoire.tasks.probes import Cue\nclass World(Cue): ...\n"
    )
    monkeypatch.syspath_prepend(Path(folder).resolve())
    task = Task(
        importlib.import_module("world").World, kwargs={"continuous": False, "flipped": False}
    )
    try:
        first = record(task)
        with Path(folder, f"{edited}.py").open("a") as file:
            file.write("GRAVITY = 2\n")
        assert first.differences(record(task)) == ["the source code of world:World"]
    finally:
        del sys.modules["world"], sys.modules["physics"]


@pytest.mark.skipif(sys.version_info[:2] != (3, 11), reason="It holds this version's bytecode.")
def test_the_first_releases_runs_are_compared_by_what_they_recorded(notebook):
    saved = Path(__file__).with_name("saved") / "format-1" / "notebook-run.json"
    old = RunRecord.model_validate_json(saved.read_bytes())
    for unchanged in (NOTEBOOK, NOTEBOOK.replace("88", "9")):
        new = record(*notebook(unchanged))
        assert (old.differences(new), new.differences(old)) == ([], [])
        assert old.same_protocol(new)
    for value, named in {"66": "__main__:Mine", "0.5": "captured.mass", "450": "noise"}.items():
        (change,) = old.differences(record(*notebook(NOTEBOOK.replace(value, "9"))))
        assert named in change


def test_a_run_of_the_first_release_pools_with_new_ones_but_does_not_join_unlike_ones():
    for seed, middle in enumerate([1, 1, 2]):
        task = WAYS["closure"](Feed(table=prices(middle)))
        folder = train([task], "scratch", {"steps_per_task": 64}, seed=seed).job.folder
        if seed == 0:
            content = folder.record().model_dump(mode="json")
            former = content.pop("former")
            content["protocol"]["sources"] = former["sources"]
            content["protocol"]["tasks"][0]["definition"] = former["definitions"]["task-1"]
            (folder.path / "run.json").write_text(json.dumps(content))
    assert repertoire.report("out")["methods"]["scratch"]["seeds"] == [0, 1]
