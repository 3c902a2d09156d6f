"""Commands replace their own files, from any release, and nobody else's."""

import errno
import json
import os
import shutil
import stat
from pathlib import Path

import pytest
from fake_runs import write_run
from matplotlib.figure import Figure
from PIL import Image

from repertoire import InputError
from repertoire.core.files import write_atomically
from repertoire.evaluation.film import FILM
from repertoire.experience import ExperienceRecord, ExperienceStore
from repertoire.experience.advisor import Advisor
from repertoire.library.export import EXPORT
from repertoire.reports.outputs import FIGURES, REPORT
from repertoire.studies.retain import study as retain
from repertoire.studies.sweep import sensitivity
from repertoire.studies.transfer import study as transfer

SAVED = Path(__file__).with_name("saved") / "format-1"
KINDS = REPORT | sensitivity.FILES | retain.FILES | retain.ORDER | transfer.FILES
KINDS |= {"film.gif": FILM, "policy.onnx": EXPORT}
KINDS |= {"figure.svg": FIGURES["svg"], "figure.pdf": FIGURES["pdf"]}
COMMANDS = {
    "run ct8": REPORT,
    "run ct8 --dry-run": ["report.html"],
    "sweep ct8 --grid method.temperature=2": [*sensitivity.FILES, "table.csv"],
    "retain ct8 --pairs": [*retain.FILES, "order.yaml", "steps-51200/report.html"],
    "transfer ct8": [*transfer.FILES, "summary.json"],
}
FILMING = "eval", "library", "--task", "A-D2", "--gif"
EXPORTING = "library", "export", "library", "--task", "A-D2", "--out"


def listing():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def mine(name):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text('{"format": 1, "method": "mine"}\n')
    return path


@pytest.fixture
def runs():
    return write_run(Path("runs"), "scratch", 0, {"a": [0, 1], "b": [0, 1]}).path.parents[1]


@pytest.fixture
def library():
    return shutil.copytree(SAVED / "finished/amsc/seed-0/library", Path("library"))


@pytest.mark.parametrize("name", KINDS)
def test_the_first_releases_files_are_known_and_not_taken_for_each_other(name):
    known = {path.name for path in (SAVED / "outputs").iterdir() if KINDS[name].may_replace(path)}
    assert known == {other for other, kind in KINDS.items() if kind is KINDS[name]}


@pytest.mark.parametrize(
    ("command", "name"), [(command, name) for command in COMMANDS for name in COMMANDS[command]]
)
def test_a_users_file_stops_a_command_before_it_trains(cli, command, name):
    path = mine(f"out/{name}")
    before = listing()
    status, _, err = cli(*command.split(), "--set", "tasks=A-D2,B-D2", "--out", "out")
    assert (status, err.startswith(f"{path} is not"), listing()) == (2, True, before)


@pytest.mark.parametrize("name", [*REPORT, "figures/scratch/retention.svg"])
def test_a_report_writes_nothing_where_it_would_replace_a_users_file(cli, runs, name):
    path = mine(runs / name)
    before = listing()
    status, _, err = cli("report", runs, "--figures", "svg")
    assert (status, err.startswith(f"{path} is not"), listing()) == (2, True, before)


@pytest.mark.parametrize("suffix", FIGURES)
def test_a_report_replaces_its_own_files_and_no_plot_of_the_users(cli, runs, suffix):
    assert cli("report", runs, "--figures", suffix)[0] == 0
    table = runs / "table.csv"
    clean = table.read_bytes()
    table.write_bytes(b"\xef\xbb\xbf" + clean.replace(b"\n", b"\r\n"))
    assert (cli("report", runs, "--figures", suffix)[0], table.read_bytes()) == (0, clean)
    Figure().savefig(runs / f"figures/scratch/retention.{suffix}")
    assert "is not a figure" in cli("report", runs, "--figures", suffix)[2]


@pytest.mark.parametrize("number", [errno.EACCES, errno.EROFS])
def test_read_only_runs_are_reported_elsewhere(cli, runs, monkeypatch, number):
    # Permissions do not stop root, so the refusal is put in the way of opening.
    def refusing(path, mode="r", *arguments, opening=Path.open, **options):
        if "r" not in mode and path.is_relative_to(runs):
            raise OSError(number, os.strerror(number), str(path))
        return opening(path, mode, *arguments, **options)

    other = shutil.copytree(runs, Path("other"))
    monkeypatch.setattr(Path, "open", refusing)
    assert cli("report", runs, "--out", "one")[0] == 0
    assert {path.name for path in Path("one").iterdir()} == set(REPORT)
    assert cli("report", runs, other, "--out", "two")[0] == 0
    (spare,) = Path("two").glob("summary-*.json")
    assert json.loads(spare.read_text()) == json.loads((other / "summary.json").read_text())
    assert os.strerror(number) in cli("report", runs)[2]


def test_a_users_summary_beside_the_runs_does_not_stop_a_report_elsewhere(cli, runs):
    before = mine(runs / "summary.json").read_text()
    assert cli("report", runs, "--out", "elsewhere")[0] == 0
    assert (runs / "summary.json").read_text() == before
    assert json.loads(Path("elsewhere/summary.json").read_text())["curriculum"] == "toy"


@pytest.mark.parametrize("command", [FILMING, EXPORTING])
@pytest.mark.parametrize(
    "target", ["library/library.json", "notes.txt", "photo.gif", ".", "library"]
)
def test_a_film_or_an_export_replaces_nothing_else(cli, library, command, target):
    mine("notes.txt")
    Image.new("P", (4, 4)).save(
        "photo.gif", save_all=True, append_images=[Image.new("L", (4, 4), 9)]
    )
    before = listing()
    status, out, err = cli(*command, target)
    assert (status, out, err.startswith(f"{target} is "), listing()) == (2, "", True, before)


@pytest.mark.parametrize(("command", "name"), [(FILMING, "film.gif"), (EXPORTING, "policy.onnx")])
def test_a_film_or_an_export_replaces_an_earlier_one_or_an_empty_file(cli, library, command, name):
    earlier, empty = Path(name), Path("empty")
    earlier.write_bytes((SAVED / "outputs" / name).read_bytes() + b"\0")
    empty.touch()
    assert [cli(*command, path)[0] for path in (earlier, empty, empty)] == [0, 0, 0]
    assert earlier.read_bytes() == empty.read_bytes() != b""


def test_an_advisor_and_a_store_are_not_written_into_other_files(library):
    before, record = listing(), ExperienceRecord("a", [1], {"reuse": 1})
    with pytest.raises(InputError, match="is not a saved learner"):
        Advisor.untrained().learner.save(library / "library.json")
    with pytest.raises(InputError, match="is not an experience store"):
        ExperienceStore(library / "library.json").add(record)
    assert listing() == before
    Advisor.untrained().learner.save(shutil.copy(SAVED / "advisor.json", "advisor.json"))
    assert Advisor.load("advisor.json").learner.report().updates == 0
    Path("torn.jsonl").write_text('{"schema_ver')
    ExperienceStore("torn.jsonl").add(record)
    assert ExperienceStore("torn.jsonl").records == (record,)


def test_the_folder_is_synced_after_the_rename(monkeypatch):
    synced = []

    def fsync(descriptor):
        synced.append((stat.S_ISDIR(os.fstat(descriptor).st_mode), Path("file").exists()))

    monkeypatch.setattr(os, "fsync", fsync)
    write_atomically(Path("file"), "text")
    assert synced == [(False, False), (True, True)]
