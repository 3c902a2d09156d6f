import csv
import json
import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from training import plan, train

import repertoire
from repertoire import InputError
from repertoire.core.arguments import parse_label, parse_methods
from repertoire.tasks.curriculum_file import curriculum_yaml, load_curriculum

CLEAN = """name: pôles
steps_per_task: 40000
tasks:
  - env: CartPole-v1
  - name: 重い
    env: CartPole-v1
    steps: 1000000
    kwargs: {sutton_barto_reward: true}
    wrappers: [{wrapper: "gymnasium.wrappers:TimeLimit", kwargs: {max_episode_steps: 9}}]
    score: [0, 500]
learner: {learning_rate: 0.0001}
"""


def record_of(content, **options):
    Path("c.yaml").write_bytes(content)
    return plan("c.yaml", base={}, **options).record


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("0.0001", "1e-4")
        .replace("1000000", "1e6")
        .replace("40000", "40_000")
        .encode(),
        CLEAN.replace("learner: {learning_rate: 0.0001}", "learner.learning_rate: 1E-4").encode(),
    ],
)
def test_files_as_people_save_them_give_the_clean_result(content):
    assert record_of(content) == record_of(CLEAN.encode())


def test_budgets_are_rounded_up_and_the_command_line_beats_the_file():
    record = record_of(CLEAN.encode())
    assert [(t.name, t.steps, t.eval_every) for t in record.protocol.tasks] == [
        ("CartPole-v1", 40_448, 4045),
        ("重い", 1_000_448, 100_045),
    ]
    assert "40,000 steps are rounded up to 40,448" in repertoire.check("c.yaml")["notices"][0]
    record = record_of(CLEAN.encode(), settings={"steps_per_task": 512, "learner.learning_rate": 1})
    assert ({t.steps for t in record.protocol.tasks}, record.learner["learning_rate"]) == ({512}, 1)


ONE = "tasks: [CartPole-v1]\n"
LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (ONE + "steps_per_tsk: 5", "'steps_per_tsk'. Did you mean 'steps_per_task'"),
        (ONE + "steps_per_task: 1.5", "steps_per_task is 1.5"),
        (ONE + "steps_per_task: true", "steps_per_task is True"),
        (ONE + "steps_per_task: 40,000", "steps_per_task is '40,000'"),
        (ONE + "name: a\nname: b", 'line 3: found duplicate key "name"'),
        (ONE + "learner: {learning_rat: 1}", "Did you mean 'learner.learning_rate'"),
        (ONE + "learner: {learning_rate: .nan}", "learner.learning_rate is nan"),
        (ONE + "reserve: {observation: 9}", "Did you mean 'reserve.observations'"),
        (ONE + "extends: ct29", "Did you mean 'ct28'"),
        ("tasks: [CartPole-v1, CartPole-v1]", "2 tasks are named 'CartPole-v1'"),
        ("tasks: [{env: CartPole-v1, kwarg: {}}]", "task 1: Unknown setting 'kwarg'. Did you mean"),
        ("tasks: [{env: CartPole-v1, score: [5, 0]}]", r"task 1: score is \[5, 0\]"),
        ("tasks: [{env: CartPole-v1, name: 007}]", "task 1: name is 7"),
        ("tasks: [{name: a}]", "either env or factory"),
        ("tasks: [CartPole-v1, 3]", "task 2: "),
        ("tasks: [{env: 'absent:Pole-v0'}]", "No module named 'absent'"),
        ("tasks: []", "1 to 2,000 tasks, not 0"),
        ("%YAML 1.3\n---\n" + ONE, r"directive.*\(1, 3\)"),
        (ONE + "name: !!bool x", "tag.*'x'"),
        (ONE + "? [[1]]\n: 2", "key.*list"),
        ("name:\xa0a\nsteps_per_task:\xa05\ntasks:\xa0[a]: b", r"in 'tasks:\\xa0"),
        (ONE + 'modules: "\\0"', "modules is .* no folder can"),
        ("", "a list of tasks"),
        ("tasks:\n\t- CartPole-v1", "line 2"),
        ("tasks: !!python/object/apply:os.getcwd []", "could not determine a constructor"),
        (f"tasks: [{'a, ' * 2001}]", "not 2,001"),
        (ONE + "#" * 600_000, "limit of 512 KiB"),
        ("a: " + "[" * 5000, "limit of 32 levels"),
        (LAUGHS, "limit of 200,000 values"),
        ("a: &a [*a]", "limit of 200,000 values"),
    ],
    ids=lambda value: value[-30:],
)
def test_bad_files_are_refused_by_name(text, message):
    Path("c.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        repertoire.check("c.yaml")


PIECES = [
    *("%YAML 1.3\n---\n", "---\n", "? ", "[[1]]", "&a ", "*a ", "<<: ", "|\n", "\n", "\n  ", "- "),
    *(f"!!{tag} " for tag in ("bool", "int", "float", "set", "omap", "binary", "timestamp")),
    *("[", "]", "{", "}", ": ", ",", "=", "@", ".", "x", "1", "0x", "~", "2001-13-45", "\udc80"),
    *('"\\0"', '"\\U99999999"', "name: ", "modules: ", "extends: ", "kwargs: ", "score: "),
]
ODD = st.lists(st.sampled_from(PIECES), min_size=1, max_size=5).map("".join)


@settings(max_examples=300)
@given(st.sampled_from(["", ONE, "tasks:\n- env: CartPole-v1\n  "]), ODD)
def test_any_text_gives_a_curriculum_and_a_label_or_a_message(start, odd):
    Path("c.yaml").write_bytes((start + odd).encode(errors="surrogateescape"))
    try:
        outcome = load_curriculum("c.yaml").tasks[0].env
    except InputError as error:
        outcome = str(error)[:6]
    assert outcome in ("CartPole-v1", "c.yaml")
    try:
        outcome = parse_methods(f"amsc@key={odd}")[0].method
    except InputError as error:
        outcome = str(error)
    assert outcome == "amsc" or re.search("^The value of|KEY=VALUE|UTF-8", outcome)


NUMBERS = st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.booleans()
WORDS = st.sampled_from(["no", "on", "007", "1e3", "null", "a: b", "é", "#"])


@given(st.dictionaries(st.sampled_from("abc"), NUMBERS | WORDS | st.lists(NUMBERS, max_size=1)))
def test_values_read_back_from_a_label_and_from_a_written_curriculum(values):
    label = "@".join(["amsc", *(f"{key}={json.dumps(value)}" for key, value in values.items())])
    assert repr(parse_label(label).settings.get("method", {})) == repr(values)
    curriculum = repertoire.Curriculum([repertoire.Task("CartPole-v1", name="a", kwargs=values)])
    Path("c.yaml").write_text(curriculum_yaml(curriculum, ["a"]), encoding="utf-8")
    assert repr(load_curriculum("c.yaml").tasks[0].kwargs) == repr(values)


def test_a_file_in_a_legacy_encoding_gets_a_message():
    with pytest.raises(InputError, match="UTF-8"):
        record_of("name: pôles\n".encode("latin-1"))


def test_a_written_curriculum_reads_back_in_its_new_order():
    first = record_of(CLEAN.encode())
    again = record_of(curriculum_yaml(load_curriculum("c.yaml"), ["重い", "CartPole-v1"]).encode())
    assert (again.protocol.tasks[::-1], again.learner) == (first.protocol.tasks, first.learner)


def test_task_names_stay_text(cli, tmp_path):
    names = ["../x", "<script>alert(1)</script>", "=1+1", "'quoted, too", "[red]"]
    tasks = [repertoire.Task("CartPole-v1", name=name) for name in names]
    job = train(tasks, "amsc", {"method.samples": 16}).job
    assert list(dict.fromkeys(row.task for row in job.folder.evaluations())) == names
    for path in job.folder.path.glob("*.csv"):
        cells = [cell for row in csv.reader(path.read_text().splitlines()) for cell in row]
        assert "'=1+1" in cells
        assert "=1+1" not in cells
    assert repertoire.report("out")["tasks"] == names
    assert "<script>alert" not in Path("out/report.html").read_text()
    assert all(name in cli("library", "show", job.folder.library)[1] for name in names)
    assert [path.name for path in tmp_path.iterdir()] == ["out"]
    assert not list(tmp_path.rglob("x*"))


@pytest.mark.parametrize(
    ("typed", "message"),
    [('"9.8"', "is the text '9.8', not a number"), ("9,8", "is the text '9,8'"), ("", "is empty")],
)
def test_a_mistyped_number_that_breaks_the_environment_is_named(typed, message):
    with pytest.raises(InputError, match=f"kwargs.g {message}"):
        record_of(f"tasks:\n- env: Pendulum-v1\n  kwargs:\n    g: {typed}\n".encode())
