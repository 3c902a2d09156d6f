"""The report's content, and the HTML that shows it."""

from collections.abc import Sequence
from dataclasses import dataclass

import jinja2

from repertoire.analysis.results import Results
from repertoire.analysis.summary import Summary
from repertoire.analysis.table import Table


@dataclass(frozen=True)
class Chapter:
    """Everything shown about one output folder."""

    title: str
    results: Results
    summary: Summary

    @classmethod
    def of(cls, title: str, results: Results, summary: Summary) -> "Chapter":
        return cls(title, results, summary)


def render(table: Table, chapters: Sequence[Chapter]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("repertoire.analysis"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("report.html").render(table=table, chapters=chapters)
