"""A sweep's table, and how each metric depends on each setting."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from repertoire.analysis.statistics import mean_or_none
from repertoire.analysis.summary import estimate
from repertoire.core.files import write_atomically, write_json
from repertoire.reports.figures.drawing import BLUE, MUTED, Dot, Drawing, Text
from repertoire.reports.figures.panels import WIDTH, Panel, padded
from repertoire.reports.table import HEADLINE, UNDEFINED
from repertoire.runs.tables import to_csv
from repertoire.studies.page import Section, Study, study_page

FORMAT = 1


class Combination(NamedTuple):
    method: str
    settings: dict[str, str]


def write(
    out: Path,
    curriculum: str,
    axes: Mapping[str, Sequence[str]],
    results: Sequence[tuple[Combination, Mapping[str, Any] | None]],
) -> dict[str, Any]:
    """Write `sweep.json`, `sweep.csv` and `sweep.html`, from each point's entry in a summary."""
    points: list[dict[str, Any]] = [
        point._asdict()
        | {"seeds": entry["seeds"] if entry else []}
        | {column.key: entry[column.key] if entry else estimate({}) for column in HEADLINE}
        for point, entry in results
    ]
    study = {"format": FORMAT, "curriculum": curriculum, "grid": axes, "points": points}
    keys = [column.key for column in HEADLINE]
    rows: list[list[Any]] = [
        [p["method"], *map(p["settings"].get, axes), len(p["seeds"]), *(p[k]["mean"] for k in keys)]
        for p in points
    ]
    note = "The mean and its 95% interval over seeds, each averaged over the other settings."
    sections = [Section("Every combination", "Seeds counts the finished runs.", sweep_rows(study))]
    for key, values in axes.items():
        for method in dict.fromkeys(p["method"] for p in points if key in p["settings"]):
            own = [p for p in points if p["method"] == method]
            sections.append(Section(f"{method}: {key}", note, None, _plots(own, key, values)))
    write_json(out / "sweep.json", study)
    write_atomically(out / "sweep.csv", to_csv([["method", *axes, "seeds", *keys], *rows]))
    finding = f"{len(points)} combinations of method, {', '.join(axes)}."
    write_atomically(
        out / "sweep.html", study_page(f"Sweep: {curriculum}", finding, study, sections)
    )
    return study


def sweep_rows(study: Study) -> list[list[str]]:
    rows = [["Method", *study["grid"], "Seeds", *(column.title for column in HEADLINE)]]
    for point in study["points"]:
        settings = (point["settings"].get(key, UNDEFINED) for key in study["grid"])
        cells = (column.cell(point[column.key]) for column in HEADLINE)
        rows.append([point["method"], *settings, str(len(point["seeds"])), *cells])
    return rows


def marginal(points: Sequence[Study], key: str, value: str, metric: str) -> dict[str, Any]:
    """The estimate at one value of one setting. Seeds stay the unit, so each is averaged first."""
    by_seed = defaultdict(list)
    for point in (point for point in points if point["settings"][key] == value):
        for seed, found in point[metric]["per_seed"].items():
            by_seed[seed].append(found)
    return estimate({seed: mean_or_none(found) for seed, found in by_seed.items()})


def _plots(points: Sequence[Study], key: str, values: Sequence[str]) -> Drawing:
    drawing = Drawing(WIDTH, 240)
    for number, column in enumerate(HEADLINE[:2]):
        found = {x: marginal(points, key, value, column.key) for x, value in enumerate(values)}
        spans = {x: e["ci95"] or [e["mean"]] for x, e in found.items() if e["mean"] is not None}
        ys = padded([y for span in spans.values() for y in span] or [0, 1])
        panel = Panel(drawing, 70 + 500 * number, 10, 400, 200, (-0.5, len(values) - 0.5), ys)
        panel.y_axis(column.title)
        panel.line([(x, found[x]["mean"]) for x in spans], BLUE)
        for x, span in spans.items():
            panel.line([(x, y) for y in span], BLUE, 1)
            drawing.add(Dot(panel.at(x, found[x]["mean"]), BLUE, 4))
        for x, value in enumerate(values):
            at = panel.at(x, 0)[0], panel.bottom + 14
            drawing.add(Text(at, value, "middle", 10, MUTED, panel.width / len(values)))
    return drawing
