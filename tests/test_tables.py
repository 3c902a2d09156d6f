"""A run's tables after an editor or a spreadsheet has saved them again."""

import shutil
from pathlib import Path

import pytest
from fake_runs import write_run
from training import advance, cues, files, plan, train

import repertoire
from repertoire import InputError
from repertoire.runs.tables import GrowingTable

RESAVES = {
    "crlf": lambda content: content.replace(b"\n", b"\r\n"),
    "bom": lambda content: b"\xef\xbb\xbf" + content,
    "both": lambda content: b"\xef\xbb\xbf" + content.replace(b"\n", b"\r\n"),
    "no last line end": lambda content: content.removesuffix(b"\n"),
}
CHECKPOINTED = b"step,task,score\n10,a,1.000\n20,a,1.000\n"


@pytest.mark.parametrize("resave", RESAVES)
def test_resaved_tables_resume_to_the_same_bytes(resave):
    whole = train(cues(2), "amsc@samples=16", out="whole").job
    job = train(cues(2), "amsc@samples=16", iterations=3).job
    for path in job.folder.path.glob("*.csv"):
        path.write_bytes(RESAVES[resave](path.read_bytes()))
    advance(job)
    assert files(job) == files(whole)


def test_resaved_tables_of_the_first_release_resume_to_the_same_bytes():
    label = "amsc@samples=8@recent=8@embedding_settings.references=2"
    jobs = []
    for out in ("clean", "resaved"):
        shutil.copytree(Path(__file__).with_name("saved") / "format-1/unfinished", Path(out, label))
        jobs.append(plan("ct8", label, {"tasks": "A-D2,B-D2", "learner.hidden": [4, 4]}, out=out))
    for path in jobs[1].folder.path.glob("*.csv"):
        path.write_bytes(RESAVES["both"](path.read_bytes()))
    assert files(advance(jobs[0]).job) == files(advance(jobs[1]).job)


@pytest.mark.parametrize("resave", RESAVES)
@pytest.mark.parametrize("later", [b"", b"30,a,0.5\n", b"30,a,0.5\n4", b"3"])
def test_rows_after_the_checkpoint_are_dropped(resave, later):
    path = Path("table.csv")
    path.write_bytes(RESAVES[resave](CHECKPOINTED + later))
    GrowingTable(path, (), len(CHECKPOINTED), 20).append([(30, "a", 0)])
    assert path.read_bytes() == CHECKPOINTED + b"30,a,0\n"


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(b"step,task,score\n10,a,1.000\n", id="a row is missing"),
        pytest.param(b"step,task,score\n10,a,1.000\n30,a,1.000\n", id="a later row fills in"),
        pytest.param(b'step,task,score\n10,"a",1.000\n20,"a",1.000\n', id="text is quoted"),
        pytest.param(b"step,task,score\n10,a,1\n20,a,1\n30,a,10\n", id="numbers are shorter"),
        pytest.param(b"step,task,score\n10,a,1.00000000000000\n20,a,1\n", id="numbers are longer"),
        pytest.param(CHECKPOINTED.decode().encode("utf-16"), id="another encoding"),
    ],
)
def test_a_rewritten_table_is_refused_and_not_cut(content):
    path = Path("table.csv")
    path.write_bytes(content)
    with pytest.raises(InputError, match=r"table\.csv is not as its checkpoint recorded"):
        GrowingTable(path, (), len(CHECKPOINTED), 20)
    assert path.read_bytes() == content


def test_a_users_file_with_a_tables_name_is_not_emptied():
    job = train(cues(2), "finetune", iterations=1).job
    (job.folder.path / "mixing.csv").write_text("mine")
    with pytest.raises(InputError, match=r"mixing\.csv is not a run's table"):
        advance(job)
    assert (job.folder.path / "mixing.csv").read_text() == "mine"


@pytest.mark.parametrize(
    ("change", "note"),
    [
        (lambda rows: rows[:2] + rows[3:], "lacks a finite evaluation of a at step 200"),
        (lambda rows: rows[:3] + rows[4:], "lacks a finite evaluation of a at step 300"),
        (lambda rows: [*rows, rows[4]], "has an extra evaluation of b at step 400"),
    ],
)
def test_a_missing_or_repeated_evaluation_gets_a_note(change, note):
    folder = write_run(Path("out"), "scratch", 0, {"a": [0, 0.5, 1], "b": [0, 1]}, reference=None)
    assert repertoire.report("out")["warnings"] == []
    path = folder.path / "evaluations.csv"
    path.write_text("".join(change(path.read_text().splitlines(keepends=True))))
    (warning,) = repertoire.report("out")["warnings"]
    assert note in warning


@pytest.mark.parametrize("every", [10, 64, 100, 300, 1000])
def test_every_evaluation_is_expected_whatever_the_interval(every):
    folder = train(cues(1), "scratch", {"steps_per_task": 320, "eval_every": every}).job.folder
    assert not any("evaluation of" in text for text in repertoire.report("out")["warnings"])
    header, first, *rest = (folder.path / "evaluations.csv").read_text().splitlines(keepends=True)
    (folder.path / "evaluations.csv").write_text("".join([header, *rest]))
    note = f"of t0 at step {first.split(',')[0]}." if rest else "lacks finite evaluations of t0"
    assert any(note in text for text in repertoire.report("out")["warnings"])


def test_a_report_names_a_run_that_lost_its_record():
    folders = [write_run(Path("out"), "scratch", n, {"a": [0, 1]}, reference=None) for n in (0, 1)]
    (folders[1].path / "run.json").unlink()
    assert repertoire.report("out")["warnings"] == [
        "scratch/seed-1 is left out, because it has no run.json."
    ]
