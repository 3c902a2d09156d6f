"""A sweep's table, and how each metric depends on each setting."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, TypedDict, cast

from repertoire.analysis.schema import Estimate, MethodEntry, Metric
from repertoire.analysis.statistics import mean_or_none
from repertoire.analysis.summary import estimate
from repertoire.core.files import to_json
from repertoire.core.outputs import Output, has_keys, starts_with, write_outputs
from repertoire.reports.figures.drawing import BLUE, MUTED, Dot, Drawing, Text
from repertoire.reports.figures.panels import WIDTH, Panel, padded
from repertoire.reports.outputs import PAGE
from repertoire.reports.table import HEADLINE, UNDEFINED
from repertoire.runs.tables import Cell, to_csv
from repertoire.studies.page import Section, study_page

FORMAT = 1
FILES = {
    "sweep.json": Output("a sweep", has_keys("curriculum", "grid", "points")),
    "sweep.csv": Output("a sweep's table", starts_with(rb"method,[^\n]+,seeds,auc,fwt,fgt,final")),
    "sweep.html": PAGE,
}


class Combination(NamedTuple):
    method: str
    settings: dict[str, str]


class Point(TypedDict):
    """A combination, with its finished seeds and the headline metrics."""

    method: str
    settings: dict[str, str]
    seeds: list[int]
    auc: Estimate
    fwt: Estimate
    fgt: Estimate
    final: Estimate


class SweepStudy(TypedDict):
    """The shape of `sweep.json`."""

    format: int
    curriculum: str
    grid: Mapping[str, Sequence[str]]
    points: list[Point]


def write(
    out: Path,
    curriculum: str,
    axes: Mapping[str, Sequence[str]],
    results: Sequence[tuple[Combination, MethodEntry | None]],
) -> SweepStudy:
    """Write `sweep.json`, `sweep.csv` and `sweep.html`, from each point's entry in a summary."""
    points = [_point(combination, entry) for combination, entry in results]
    study = SweepStudy(format=FORMAT, curriculum=curriculum, grid=axes, points=points)
    keys = [column.key for column in HEADLINE]
    rows = [_csv_row(point, axes) for point in points]
    note = "The mean and its 95% interval over seeds, each averaged over the other settings."
    sections = [Section("Every combination", "Seeds counts the finished runs.", sweep_rows(study))]
    for key, values in axes.items():
        for method in dict.fromkeys(p["method"] for p in points if key in p["settings"]):
            own = [p for p in points if p["method"] == method]
            sections.append(Section(f"{method}: {key}", note, None, _plots(own, key, values)))
    finding = f"{len(points)} combinations of method, {', '.join(axes)}."
    contents = {
        "sweep.json": to_json(study),
        "sweep.csv": to_csv([["method", *axes, "seeds", *keys], *rows]),
        "sweep.html": study_page(f"Sweep: {curriculum}", finding, sections),
    }
    write_outputs(out, FILES, contents)
    return study


def _point(combination: Combination, entry: MethodEntry | None) -> Point:
    """A combination with no entry has not started."""
    return Point(
        method=combination.method,
        settings=combination.settings,
        seeds=entry["seeds"] if entry else [],
        auc=entry["auc"] if entry else estimate({}),
        fwt=entry["fwt"] if entry else estimate({}),
        fgt=entry["fgt"] if entry else estimate({}),
        final=entry["final"] if entry else estimate({}),
    )


def _estimate(point: Point, metric: Metric) -> Estimate:
    return cast(Mapping[Metric, Estimate], point)[metric]


def _csv_row(point: Point, keys: Iterable[str]) -> list[Cell]:
    settings = [point["settings"].get(key) for key in keys]
    means = [_estimate(point, column.key)["mean"] for column in HEADLINE]
    return [point["method"], *settings, len(point["seeds"]), *means]


def sweep_rows(study: SweepStudy) -> list[list[str]]:
    rows = [["Method", *study["grid"], "Seeds", *(column.title for column in HEADLINE)]]
    for point in study["points"]:
        settings = (point["settings"].get(key, UNDEFINED) for key in study["grid"])
        cells = (column.cell(_estimate(point, column.key)) for column in HEADLINE)
        rows.append([point["method"], *settings, str(len(point["seeds"])), *cells])
    return rows


def marginal(points: Sequence[Point], key: str, value: str, metric: Metric) -> Estimate:
    """The estimate at one value of one setting. Seeds stay the unit, so each is averaged first."""
    by_seed = defaultdict(list)
    for point in (point for point in points if point["settings"][key] == value):
        for seed, found in _estimate(point, metric)["per_seed"].items():
            by_seed[seed].append(found)
    return estimate({seed: mean_or_none(found) for seed, found in by_seed.items()})


def _plots(points: Sequence[Point], key: str, values: Sequence[str]) -> Drawing:
    drawing = Drawing(WIDTH, 240)
    for number, column in enumerate(HEADLINE[:2]):
        found = {x: marginal(points, key, value, column.key) for x, value in enumerate(values)}
        means = {x: each["mean"] for x, each in found.items() if each["mean"] is not None}
        spans = {x: found[x]["ci95"] or [mean] for x, mean in means.items()}
        ys = padded([y for span in spans.values() for y in span] or [0, 1])
        panel = Panel(drawing, 70 + 500 * number, 10, 400, 200, (-0.5, len(values) - 0.5), ys)
        panel.y_axis(column.title)
        panel.line(means.items(), BLUE)
        for x, span in spans.items():
            panel.line([(x, y) for y in span], BLUE, 1)
            drawing.add(Dot(panel.at(x, means[x]), BLUE, 4))
        for x, value in enumerate(values):
            at = panel.at(x, 0)[0], panel.bottom + 14
            drawing.add(Text(at, value, "middle", 10, MUTED, panel.width / len(values)))
    return drawing
