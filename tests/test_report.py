import csv
import json
import re
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from fake_runs import cut_short, write_run, write_study, write_table

from repertoire.analysis.results import load
from repertoire.core.errors import InputError
from repertoire.reports.figures import heatmaps, reuse
from repertoire.reports.figures.drawing import BLUE, GREY, ORANGE, Area, Image, Text
from repertoire.reports.writing import write_report
from repertoire.runs.tables import MixingRow, RetrievalRow

AWKWARD = ["../x", "<script>", "=1+1", "$x^$", "a_b%", "日本語"]
SVG = "{http://www.w3.org/2000/svg}"
LIGHTEST, DARKEST, BLANK = [226, 233, 242], [12, 38, 92], [255, 255, 255]


def text(path):
    return path.read_text(encoding="utf-8")


def table(out):
    return {row["method"]: row for row in csv.DictReader(text(out / "table.csv").splitlines())}


def matrices(drawing):
    """The pixels of each matrix, without the colour keys, which have one row."""
    images = (shape.pixels for shape in drawing.shapes if isinstance(shape, Image))
    return [pixels.tolist() for pixels in images if len(pixels) > 1]


def test_one_folder_gets_a_self_contained_report(tmp_path):
    write_study(tmp_path, ["amsc", "scratch"], list("abcde"), [1, 2], caveat="Mind this.")
    (summary,) = write_report([tmp_path])
    assert json.loads(text(tmp_path / "summary.json")) == summary
    assert float(table(tmp_path)["amsc"]["auc"]) == summary["methods"]["amsc"]["auc"]["mean"]
    page = text(tmp_path / "report.html")
    for expected in ("Paired tests", "Retention", "Reuse map", "Mixing weights", "Mind this."):
        assert expected in page
    assert "learner.learning_rate<dd>0.0006" in page
    assert all(link.startswith(("#", "data:")) for link in re.findall('(?:href|src)="(.*?)"', page))
    write_report([tmp_path])
    assert text(tmp_path / "report.html") == page


def test_partial_runs_alone_still_get_curves(tmp_path):
    curves = {"a": [0.0, 0.5, 1.0], "b": [1.0]}
    failed = {"status": "failed", "error": "Out of memory."}
    cut_short(write_run(tmp_path, "amsc", 1, curves, outcome=failed), 2)
    (write_run(tmp_path, "scratch", 1, curves, outcome={}).path / "evaluations.csv").unlink()
    write_report([tmp_path], figures="svg")
    assert "Out of memory." in text(tmp_path / "report.html")
    figure = text(tmp_path / "figures/amsc/task-curves.svg")
    # The legend names both kinds of line; only the unfinished run has a curve too.
    assert [figure.count(f'stroke="{colour}"') for colour in (BLUE, ORANGE, GREY)] == [1, 2, 0]
    assert table(tmp_path)["amsc"]["auc"] == ""


def test_curricula_stand_side_by_side_and_average_by_seed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scores = {"ct": {1: 1.0, 2: 0.5, 3: 0.0}, "mg": {1: 0.0, 2: 0.5}}
    for name, by_seed in scores.items():
        for seed, score in by_seed.items():
            write_run(tmp_path / name, "amsc", seed, {"a": [score]}, curriculum=name)
    write_run(tmp_path / "mg", "owl", 1, {"a": [0.125]}, curriculum="mg")
    summaries = write_report([tmp_path / "ct", tmp_path / "mg"], against="owl")
    assert [summary["comparisons"].keys() for summary in summaries] == [set(), {"amsc"}]
    assert json.loads(text(tmp_path / "mg/summary.json")) == summaries[1]
    amsc, owl = table(tmp_path).values()
    assert (amsc["ct auc"], amsc["mg auc"], amsc["Average seeds"]) == ("0.5", "0.25", "2")
    assert [amsc[f"Average auc{end}"] for end in ("", "_low", "_high")] == ["0.5"] * 3
    assert owl["ct auc"] == owl["Average auc"] == ""
    latex = text(tmp_path / "table.tex")
    assert r"\textbf{0.250}" in latex
    assert [line.count("&") for line in latex.splitlines() if line.startswith("owl")] == [15]


def test_one_curriculum_twice_is_not_averaged(tmp_path):
    folders = [tmp_path / "old", tmp_path / "new"]
    for folder in folders:
        write_run(folder, "amsc", 1, {"a": [1.0]})
    write_report(folders, tmp_path / "both")
    columns = [name for name in table(tmp_path / "both")["amsc"] if name.endswith("seeds")]
    assert columns == [f"toy ({folder}) seeds" for folder in folders]


def test_names_stay_plain_text(tmp_path):
    runs, out = tmp_path / "runs", tmp_path / "out"
    write_study(runs, AWKWARD, AWKWARD, [1], reusing=AWKWARD, curriculum="<script>", scored=False)
    write_report([runs], out, figures="svg")
    assert "<script" not in text(out / "report.html")
    assert "'=1+1" in table(out)
    for escaped in (r"\$x\textasciicircum{}\$ &", r"a\_b\% &", r"\textless{}script"):
        assert escaped in text(out / "table.tex")
    figures = list(tmp_path.rglob("task-curves.svg"))
    assert len(figures) == len(AWKWARD)
    for path in figures:
        assert path.parent.parent == out / "figures"
        assert re.fullmatch(r"[\w-]+", path.parent.name, re.ASCII)
        assert {node.text for node in ElementTree.parse(path).iter(f"{SVG}text")} >= set(AWKWARD)


def test_pdf_figures_take_any_name_without_warnings(tmp_path):
    write_study(tmp_path, ["$x^$"], ["日本語", "$x^$"], [1, 2])
    write_report([tmp_path], figures="pdf")
    files = {path.stem: path.read_bytes() for path in tmp_path.rglob("*.pdf")}
    assert {"metrics", "learning-curves", "task-curves", "retention"} <= files.keys()
    assert all(content.startswith(b"%PDF") for content in files.values())


def test_retention_has_a_row_per_finished_task(tmp_path):
    write_run(tmp_path, "amsc", 1, {"a": [0.0, 1.0], "b": [1.0]}, finals={"a": 0.0})
    drawing = heatmaps.retention(load(tmp_path).methods["amsc"].runs)
    assert matrices(drawing) == [[[DARKEST, BLANK], [LIGHTEST, DARKEST]]]


def test_reuse_figures_show_inherited_sources_and_changes(tmp_path):
    folder = write_run(tmp_path, "amsc", 1, {"a": [1.0], "b": [1.0]})
    rows = [(110, "b", "a", None, 1), (130, "b", "a", None, 0), (130, "b", "old", None, 1)]
    write_table(folder, "retrieval.csv", RetrievalRow._fields, rows)
    rows = [(200, "b", layer, "b", 1) for layer in ("hidden", "head")]
    write_table(folder, "mixing.csv", MixingRow._fields, [(150, "b", "head", "a", 1), *rows])
    (run,) = load(tmp_path).methods["amsc"].runs
    seeds = [reuse.read_retrievals(run)]
    assert matrices(reuse.reuse_map(run.tasks, seeds)) == [
        [[BLANK] * 3, [DARKEST, LIGHTEST, BLANK]]
    ]
    assert matrices(reuse.mixing_by_layer([run])) == [[[BLANK, BLANK], [BLANK, DARKEST]]]

    shapes = reuse.retrieval_history(run.tasks, seeds).shapes
    assert [shape.text for shape in shapes if isinstance(shape, Text)][:3] == ["b", "old", "a"]
    panel, _, heaviest = (shape.points for shape in shapes if isinstance(shape, Area))
    (left, _), (right, _), (_, top), _ = panel
    takeover = min(x for x, y in heaviest if y == top)
    assert (takeover - left) / (right - left) == pytest.approx(0.3)


def test_many_tasks_get_a_point_each(tmp_path):
    write_run(tmp_path, "amsc", 1, {f"t{index}": [0.0, 1.0] for index in range(280)})
    write_report([tmp_path], figures="svg")
    paths = ElementTree.parse(tmp_path / "figures/learning-curves.svg").iter(f"{SVG}path")
    assert max(len(path.get("d").split()) for path in paths) == 2 * 280


@pytest.mark.parametrize(
    ("options", "message"),
    [({"against": "amcs"}, "Did you mean 'amsc'"), ({"figures": "jpeg"}, "svg, pdf")],
)
def test_bad_options_write_nothing(tmp_path, options, message):
    write_run(tmp_path, "amsc", 1, {"a": [1.0]})
    with pytest.raises(InputError, match=message):
        write_report([tmp_path], **options)
    assert [path.name for path in tmp_path.iterdir()] == ["amsc"]


def test_a_report_imports_nothing_slow(tmp_path):
    write_run(tmp_path, "amsc", 1, {"a": [1.0]})
    script = (
        "import pathlib, sys; from repertoire.reports.writing import write_report;"
        "write_report([pathlib.Path(sys.argv[1])]); print(*sys.modules)"
    )
    modules = subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True).split()
    assert not {"jax", "matplotlib", "scipy"}.intersection(modules)
