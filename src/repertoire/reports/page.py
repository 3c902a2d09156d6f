"""The report's content, and the HTML that shows it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import jinja2

from repertoire.analysis.results import MethodRuns, Results
from repertoire.analysis.schema import Summary
from repertoire.reports.figures import curves, diagnostics, dots, heatmaps, reuse
from repertoire.reports.figures.drawing import Drawing
from repertoire.reports.table import COST, EARLY, RETURN, Column, Group, Table, headline, scores

Figures = Mapping[str, Drawing]
"""By the name of their file. A figure with nothing to show is absent."""


@dataclass(frozen=True)
class Chapter:
    """Everything shown about one output folder."""

    title: str
    results: Results
    summary: Summary
    figures: Figures
    method_figures: Mapping[str, Figures]

    @classmethod
    def of(cls, title: str, results: Results, summary: Summary) -> "Chapter":
        figures = {
            "metrics": dots.seed_dots(summary["methods"], headline(summary)),
            "learning-curves": curves.curriculum_curves(results),
            "transfer-forgetting": dots.transfer_against_forgetting(summary["methods"]),
            "early-learning": dots.seed_dots(summary["methods"], EARLY),
        }
        by_method = {
            label: _method_figures(results, method) for label, method in results.methods.items()
        }
        return cls(title, results, summary, _drawn(figures), by_method)

    @property
    def compared(self) -> tuple[Column, ...]:
        return *scores(self.summary), *EARLY

    def group(self, columns: Sequence[Column] = ()) -> Group:
        return Group.of(self.title, self.summary, columns)

    def settings(self, label: str) -> dict[str, str]:
        """A method's settings and versions by dotted key, with every value that its seeds have."""
        values: dict[str, dict[str, None]] = {}
        for run in self.results.methods[label].runs:
            record = run.record
            shown = record.model_dump(include={"preset", "reference", "learner", "versions"})
            shown["method"] = {"name": record.method.name, **record.method.settings}
            shown |= record.protocol.model_dump(exclude={"tasks"})
            for key, value in _flatten(shown).items():
                values.setdefault(key, {})[value] = None
        return {key: " / ".join(found) for key, found in values.items()}


def _method_figures(results: Results, method: MethodRuns) -> Figures:
    # Unfinished runs enter no mean, so one is shown alone when there is nothing else.
    runs = method.finished or method.runs[:1]
    retrievals = [reuse.read_retrievals(run) for run in runs]
    figures = {
        "task-curves": curves.task_curves(results, method),
        "segments": diagnostics.segments(runs),
        "training": diagnostics.training_curves(runs[0]),
        "retention": heatmaps.retention(runs),
        "reuse": reuse.reuse_map(runs[0].tasks, retrievals),
        "retrieval": reuse.retrieval_history(runs[0].tasks, retrievals),
        "mixing": reuse.mixing_by_layer(runs),
    }
    return _drawn(figures)


def _drawn(figures: Mapping[str, Drawing | None]) -> Figures:
    return {name: drawing for name, drawing in figures.items() if drawing}


def _flatten(settings: Mapping[str, object], prefix: str = "") -> dict[str, str]:
    flat: dict[str, str] = {}
    for key, value in settings.items():
        if isinstance(value, Mapping):
            flat |= _flatten(value, f"{prefix}{key}.")
        else:
            flat[prefix + key] = "none" if value is None else str(value)
    return flat


def template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("repertoire.reports"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["flatten"] = _flatten
    return environment.get_template(name)


def render(table: Table, chapters: Sequence[Chapter]) -> str:
    return template("report.html").render(
        table=table,
        chapters=chapters,
        early=EARLY,
        cost=COST,
        task_returns=RETURN,
        task_scores=(Column("auc", "AUC"), Column("final", "Final score")),
        task_details={
            "best_prior": ("Best prior, untrained", ".3f"),
            "steps": ("Steps taken", ",.0f"),
            "seconds": ("Seconds", ",.1f"),
        },
        column=Column,
        most_curves=curves.MOST_CURVES_ABREAST,
    )
