import copy
import json
import math
import subprocess
import sys
from dataclasses import FrozenInstanceError

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from repertoire.experience import ExperienceRecord, ExperienceStore


def record(run_id="run", features=(1.0,), **fields):
    return ExperienceRecord(run_id, features, **{"rewards": {"a": 1}, **fields})


def line(run_id, **fields):
    values = {"schema_version": 1, **record(run_id).to_dict(), **fields}
    return json.dumps(values, ensure_ascii=False).encode()


def ids(store):
    return [each.run_id for each in store]


@pytest.mark.parametrize(
    ("field", "value", "error"),
    [
        ("run_id", " ", ValueError),
        ("run_id", 3, TypeError),
        ("features", [], ValueError),
        ("features", [math.nan], ValueError),
        ("features", [10**400], ValueError),
        ("features", [True], TypeError),
        ("features", np.array([True]), TypeError),
        ("features", "12", TypeError),
        ("features", {1, 2}, TypeError),
        ("rewards", {}, ValueError),
        ("rewards", {" ": 1}, ValueError),
        ("rewards", {"a": math.inf}, ValueError),
        ("rewards", {"a": "1"}, TypeError),
        ("rewards", [1], TypeError),
        ("cost", -1, ValueError),
        ("created_at", -1, ValueError),
        ("accepted", 1, TypeError),
        ("artifact_id", None, TypeError),
        ("metadata", {"x": math.nan}, ValueError),
        ("metadata", {"x": object()}, TypeError),
    ],
)
def test_a_bad_field_is_named(field, value, error):
    with pytest.raises(error, match=field):
        record(**{field: value})


def test_a_record_is_immutable_and_detached_from_its_arguments():
    features, metadata = np.ones(1, np.float32), {"tags": ["x"]}
    made = record(features=features, metadata=metadata)
    features[0] = 5
    metadata["tags"].append("y")
    assert {made, copy.deepcopy(made)} == {record(metadata={"tags": ["x"]})}
    with pytest.raises(FrozenInstanceError):
        made.cost = 1
    with pytest.raises(TypeError):
        made.rewards["a"] = 2


def test_add_creates_folders_and_writes_the_documented_line(tmp_path):
    path = tmp_path / "new" / "store.jsonl"
    store = ExperienceStore(path)
    assert not path.parent.exists()
    store.add(record())
    assert json.loads(path.read_text()) == {
        "schema_version": 1,
        "run_id": "run",
        "features": [1],
        "rewards": {"a": 1},
        "cost": 0,
        "accepted": True,
        "artifact_id": "",
        "created_at": 0,
        "metadata": {},
    }


finite = st.floats(allow_nan=False, allow_infinity=False)
names = st.text('aé\n\r\u2028"\\ ', min_size=1).filter(str.strip)


@settings(derandomize=True, max_examples=15, deadline=None)
@given(names, st.lists(finite, min_size=1), st.dictionaries(names, finite, min_size=1))
def test_records_reload_exactly_and_may_repeat(tmp_path_factory, run_id, features, rewards):
    store = ExperienceStore(tmp_path_factory.mktemp("store") / "store.jsonl")
    made = record(run_id, features, rewards=rewards, metadata={run_id: (1, None)})
    store.add(made)
    store.add(made)
    assert ExperienceStore(store.path).records == (made, made)


def test_a_file_from_a_windows_editor_is_clean(tmp_path):
    path = tmp_path / "store.jsonl"
    path.write_bytes(b"\xef\xbb\xbf" + line("é") + b"\r\n \r\n" + line("b"))
    ExperienceStore(path).add(record("c"))
    store = ExperienceStore(path)
    assert (ids(store), store.skipped) == (["é", "b", "c"], 0)


def test_invalid_lines_are_counted_and_a_torn_one_costs_no_other(tmp_path):
    bad = [b"\xff\xfe", b"[]", b"[" * 5000, line("x", schema_version=2), line("x", cost=-1)]
    damaged = b"\n".join([*bad, line("kept"), line("torn")[:20]])
    path = tmp_path / "store.jsonl"
    path.write_bytes(damaged)
    ExperienceStore(path).add(record("next"))
    store = ExperienceStore(path)
    assert (ids(store), store.skipped) == (["kept", "next"], 6)
    assert path.read_bytes().startswith(damaged)


def test_a_failed_write_keeps_nothing_in_memory(tmp_path):
    store = ExperienceStore(tmp_path / "store.jsonl")
    store.path.mkdir()
    with pytest.raises(OSError, match=r"store\.jsonl"):
        store.add(record())
    assert store.records == ()


WRITER = """
import sys
from repertoire.experience import ExperienceRecord, ExperienceStore
assert "jax" not in sys.modules
store = ExperienceStore(sys.argv[1])
print("ready", flush=True)
sys.stdin.read()
for index in range(30):
    store.add(ExperienceRecord(f"{sys.argv[2]}{index}", [1], {"a": 1}, artifact_id="x" * 20_000))
"""


def test_two_processes_lose_no_record(tmp_path):
    path = tmp_path / "store.jsonl"
    command = [sys.executable, "-c", WRITER, path]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with (
        subprocess.Popen([*command, "a"], **pipes) as first,
        subprocess.Popen([*command, "b"], **pipes) as second,
    ):
        first.stdout.readline()
        second.stdout.readline()
        first.stdin.close()
        second.stdin.close()
    assert (first.returncode, second.returncode) == (0, 0)
    expected = [f"{name}{index}" for name in "ab" for index in range(30)]
    assert sorted(ids(ExperienceStore(path))) == sorted(expected)
    assert path.read_bytes().count(b"\n") == 60


def test_recall_sorts_by_distance_then_id_within_one_dimension():
    store = ExperienceStore()
    for run_id, features in {"far": (6, 8), "b": (3, 4), "a": (-4, 3), "other": (0,)}.items():
        store.add(record(run_id, features))
    hits = [(hit.run_id, distance) for hit, distance in store.recall([0, 0])]
    assert hits == [("a", 5), ("b", 5), ("far", 10)]
    assert len(store.recall([0, 0], k=1)) == 1
    with pytest.raises(ValueError, match="k must be at least 1"):
        store.recall([0, 0], k=0)
    with pytest.raises(ValueError, match="no record of dimension 3"):
        store.recall([0, 0, 0])
    with pytest.raises(ValueError, match="no record"):
        ExperienceStore().recall([0])
