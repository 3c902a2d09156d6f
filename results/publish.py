"""Regenerate the summaries, tables and figures from the runs in this folder.

python results/publish.py
"""

import functools
import json
import math
import re
import statistics
from collections.abc import Iterable, Sequence
from pathlib import Path

import plan

from repertoire.analysis import metrics
from repertoire.analysis.results import Results, load
from repertoire.analysis.schema import Summary
from repertoire.analysis.summary import summarise
from repertoire.reports.figures import curves, reuse

HERE = Path(__file__).parent
ROOT = HERE.parent
PAGES = ROOT / "README.md", ROOT / "docs/results.md"
FIRST_UNSEEN_SEED = 90
_COUNTED = "misses", "false_alarms", "returns", "recognised"
_TABLE = re.compile(r"(<!-- table: (\S+) -->\n).*?(<!-- end -->)", re.DOTALL)


@functools.cache
def results(study: str) -> Results:
    return load(HERE / study)


@functools.cache
def summary(study: str) -> Summary:
    return summarise(results(study)) if (HERE / study).exists() else {"methods": {}}


def number(value: float | None, places: int = 3) -> str:
    if value is None:
        return "–"
    return "0" if abs(value) < 1e-9 else f"{value:z.{places}f}".replace("-", "−")


def cell(study: str, label: str, column: str) -> str:
    """A column is a metric, `seeds`, `paper`, `later`, or a metric with `+` for its interval."""
    if column == "paper":
        return number(plan.PAPER[plan.STUDIES[study].curriculum].get(label), 2)
    if not (entry := summary(study)["methods"].get(label)):
        return "not run" if column.startswith("auc") else "–"
    if column == "seeds":
        return str(len(entry["seeds"]))
    if column == "later":
        aucs = entry["auc"]["per_seed"].items()
        later = [auc for seed, auc in aucs if int(seed) >= FIRST_UNSEEN_SEED]
        return number(statistics.mean(later) if later else None)
    metric = entry[column.removesuffix("+")]
    if column.startswith("steps") and metric["mean"] is not None:
        return f"{metric['mean']:,.0f}"
    interval = column.endswith("+") and metric["ci95"]
    return number(metric["mean"]) + (f" [{', '.join(map(number, interval))}]" if interval else "")


def markdown(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = header, ["---"] * len(header), *rows
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def by_method(study: str, labels: Sequence[str], last: str | None = "paper") -> str:
    titles = {"seeds": "Seeds", "auc+": "AUC", "fwt": "FWT", "fgt": "FGT", "final": "Final"}
    if last:
        titles[last] = {"paper": "Paper's AUC", "later": f"AUC, seeds {FIRST_UNSEEN_SEED} on"}[last]
    done = [label for label in labels if label in summary(study)["methods"]]
    rows = [[f"`{label}`", *(cell(study, label, column) for column in titles)] for label in done]
    absent = ", ".join(f"`{label}`" for label in labels if label not in done)
    table = markdown(["Method", *titles.values()], rows) if done else ""
    return table + (f"\nNot run: {absent}.\n" if absent else "")


def parts() -> str:
    columns = [(s, c) for s in ("mg16-ablation", "misleading-ablation") for c in ("seeds", "auc+")]
    rows = (
        [f"`{label}`", *(cell(study, label, column) for study, column in columns)]
        for label in ("amsc-plus", *plan.PARTS)
    )
    return markdown(["Method", "Seeds", "AUC on short `mg16`", "Seeds", "On `misleading`"], rows)


def by_task(study: str, labels: Sequence[str]) -> str:
    """The AUC of each task."""
    tasks, methods = summary(study)["tasks"], summary(study)["methods"]
    rows = (
        [
            f"`{label}`",
            *(
                number(statistics.mean(methods[label]["per_task"][t]["auc"].values()))
                for t in tasks
            ),
            *(cell(study, label, column) for column in ("auc", "fgt", "final")),
        ]
        for label in labels
        if label in methods
    )
    return markdown(["Method", *tasks, "AUC", "FGT", "Final"], rows)


def by_study(studies: Sequence[str], *more: str) -> list[list[str]]:
    return [
        [
            f"`{plan.STUDIES[study].curriculum}`",
            f"`{label}`",
            *(cell(study, label, column) for column in ("seeds", "auc+", *more)),
        ]
        for study in studies
        for label in summary(study)["methods"]
    ]


def families(*studies: str) -> str:
    titles = "Curriculum", "Method", "Seeds", "AUC", "FWT", "FGT", "Final", "Steps to reference"
    return markdown(titles, by_study(studies, "fwt", "fgt", "final", "steps_to_reference"))


def other_benchmarks() -> str:
    titles = "Curriculum", "Method", "Seeds", "AUC", "FWT", "FGT", "Final"
    return markdown(titles, by_study(["minatar-auto", "mg10-auto"], "fwt", "fgt", "final"))


def continual_world(seed: int) -> str:
    """Each pair of figures is `audition`'s and then its reference's."""
    labels, methods = plan.AUDITION[:2], summary("cw10-auto")["methods"]
    tasks = [results("cw10-auto").runs[label, seed].tasks for label in labels]
    facts = [
        {
            name: {key: values.get(str(seed)) for key, values in task.items()}
            for name, task in methods[label]["per_task"].items()
        }
        for label in labels
    ]
    rows = []
    for task, reference in zip(*tasks, strict=True):
        pair = [side[task.name] for side in facts]
        gain = metrics.task_transfer(task.curve, reference.curve)
        rows.append(
            [
                task.name,
                number(pair[0]["best_prior"], 2),
                *(" / ".join(number(each[key], 2) for each in pair) for key in ("auc", "final")),
                number(None if math.isnan(gain) else gain, 2),
                " / ".join(f"{each['steps']:,.0f}" for each in pair),
            ]
        )
    means = (
        " / ".join(number(metrics.mean(each[key] for each in side.values())) for side in facts)
        for key in ("auc", "final")
    )
    fwt, _ = metrics.forward_transfer(*([task.curve for task in side] for side in tasks))
    steps = " / ".join(f"{sum(each['steps'] for each in side.values()):,.0f}" for side in facts)
    whole = ["All", "", *means, number(fwt), steps]
    return markdown(["Task", "Best prior", "AUC", "Final", "FWT", "Steps"], [*rows, whole])


def from_scratch(study: str) -> str:
    tasks = summary(study)["methods"]["audition-scratch"]["per_task"]
    columns = {"final": ".1f", "steps": ",.0f", "seconds": ".0f"}
    rows = (
        [name, *(" / ".join(format(v, f) for v in task[k].values()) for k, f in columns.items())]
        for name, task in tasks.items()
    )
    return markdown(["Task", "Success", "Steps", "Seconds"], rows)


def boundaries() -> str:
    rows = []
    curricula = "stream", "ct28", "misleading"
    for study in (f"{name}-{kind}" for name in curricula for kind in ("auto", "hidden")):
        entries = summary(study)["methods"].values()
        for row, entry in zip(by_study([study], "final"), entries, strict=True):
            found = list(entry.get("detection", {}).values())
            total = {key: sum(each[key] for each in found) for key in _COUNTED}
            delays = [delay for each in found for delay in each["delays"]]
            counts = [
                f"{statistics.median(delays):.0f}" if delays else "–",
                str(total["misses"]),
                str(total["false_alarms"]),
                f"{total['recognised']} of {total['returns']}",
            ]
            rows.append([*row, "hidden", *counts] if found else [*row, "given", *["–"] * 4])
    titles = "Curriculum", "Method", "Seeds", "AUC", "Final", "Boundaries", "Median delay"
    return markdown([*titles, "Misses", "False alarms", "Returns recognised"], rows)


def headline() -> str:
    def auc(study: str, label: str) -> str:
        seeds = cell(study, label, "seeds")
        return cell(study, label, "auc") + (f" ({seeds})" if seeds.isdigit() else "")

    rows = (
        [
            name.upper(),
            *(auc(f"{name}-tuned", label) for label in plan.PLUS),
            cell(f"{name}-tuned", "amsc", "paper"),
        ]
        for name in ("ct28", "mg16")
    )
    return markdown(["AUC (seeds)", *(f"`{m}`" for m in plan.PLUS), "The paper's AMSC"], rows)


def tables() -> dict[str, str]:
    baselines = plan.BASELINES + plan.OTHERS + plan.ONE_REPLAY
    variants = plan.STORAGE + plan.SENSITIVITY + plan.EIGHT_EPOCHS
    return {
        "headline": headline(),
        "families": families(*(f"{n}-auto" for n in (*plan.FAMILIES, "medley", "ct28", "mg16"))),
        "other-benchmarks": other_benchmarks(),
        **{f"cw10-{seed}": continual_world(seed) for seed in plan.CW10_SEEDS},
        "cw10-baselines": by_task("cw10-auto", plan.CW10_BASELINES),
        "metaworld-six": from_scratch("metaworld-six"),
        "boundaries": boundaries(),
        "ct28-tuned": by_method("ct28-tuned", plan.PLUS, "later"),
        "mg16-tuned": by_method("mg16-tuned", plan.PLUS, "later"),
        "misleading": by_method("misleading-tuned", plan.PLUS, None),
        "parts": parts(),
        "metaworld": by_task("metaworld-short", plan.PLUS),
        "ct28-paper": by_method("ct28-paper", ["amsc", "scratch", *baselines]),
        "mg16-paper": by_method("mg16-paper", ["amsc", "scratch", *plan.ON_MG16]),
        "variants": by_method("ct28-paper", plan.ABLATIONS + plan.EMBEDDINGS + variants),
    }


def figures() -> dict[str, str]:
    first = results("ct28-tuned").methods["amsc-plus"].runs[0]
    drawings = {
        "ct28-curves": curves.curriculum_curves(results("ct28-tuned")),
        "pendulums-curves": curves.curriculum_curves(results("pendulums-auto")),
        "ct28-reuse": reuse.reuse_map(first.tasks, [reuse.read_retrievals(first)]),
    }
    # Readers may have a dark page behind them.
    backed = '<svg style="background:white" '
    return {name: drawing.svg().replace("<svg ", backed, 1) for name, drawing in drawings.items()}


def published() -> dict[Path, str]:
    """What each generated file should hold."""
    made = tables()
    files = {
        page: _TABLE.sub(lambda m: m[1] + made[m[2]] + m[3], page.read_text(encoding="utf-8"))
        for page in PAGES
    }
    files |= {ROOT / f"docs/figures/{name}.svg": svg for name, svg in figures().items()}
    for study in (study for study in plan.STUDIES if (HERE / study).exists()):
        files[HERE / study / "summary.json"] = json.dumps(summary(study), indent=2) + "\n"
    return files


if __name__ == "__main__":
    for path, text in published().items():
        path.write_text(text, encoding="utf-8")
