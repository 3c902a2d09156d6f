"""The table of metrics: for a terminal, and over several curricula as CSV."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from repertoire.analysis.schema import (
    METRICS,
    Comparisons,
    Estimate,
    MethodEntry,
    Metric,
    PairedTest,
    Summary,
)
from repertoire.analysis.summary import COMPARED, estimate
from repertoire.runs.tables import Cell, to_csv

UNDEFINED = "–"


class Column(NamedTuple):
    key: Metric
    title: str
    spec: str = ".3f"
    better: int = 1
    """+1 where higher is better, −1 where lower is, 0 where the column is not ranked."""

    def number(self, value: float | None) -> str:
        return UNDEFINED if value is None else format(value, f"z{self.spec}")

    def interval(self, bounds: Sequence[float] | None) -> str:
        return f"[{self.number(bounds[0])}, {self.number(bounds[1])}]" if bounds else ""

    def cell(self, value: Estimate) -> str:
        return f"{self.number(value['mean'])} {self.interval(value['ci95'])}".rstrip()


HEADLINE = (
    Column("auc", "AUC"),
    Column("fwt", "FWT"),
    Column("fgt", "FGT", better=-1),
    Column("final", "Final"),
)
EARLY = (
    Column("early_auc", "Early AUC"),
    Column("steps_to_first_reward", "Steps to first reward", ",.0f", -1),
    Column("steps_to_first_positive_evaluation", "Steps to first positive score", ",.0f", -1),
    Column("steps_to_reference", "Steps to the reference's final score", ",.0f", -1),
)
COST = (
    Column("seconds", "Seconds per run", ",.1f", 0),
    Column("stored_bytes_per_task", "Stored bytes per task", ",.0f", 0),
)
LIVE = Column("live_auc", "Live AUC")
RETURN = Column("final_return", "Final return", ",.2f")


def scores(summary: Summary) -> tuple[Column, ...]:
    """Live AUC differs from AUC only for a method with aids, so it is shown only beside one."""
    aided = any(entry["aided"] for entry in summary["methods"].values())
    return (*HEADLINE, LIVE) if aided else HEADLINE


def headline(summary: Summary) -> tuple[Column, ...]:
    """Raw returns lead where the scores are only rescaled returns."""
    return (RETURN, *scores(summary)) if summary["rescaled"] else scores(summary)


def table_rows(summary: Summary) -> list[list[str]]:
    """A header, then a row per method of `mean [low, high]`. The cells are plain text."""
    columns = tuple(dict.fromkeys([*headline(summary), RETURN]))
    noted = any(entry["caveat"] for entry in summary["methods"].values())
    header = ["Method", "Seeds"] + [column.title for column in columns]
    rows = [[*header, "Note"] if noted else header]
    for label, entry in summary["methods"].items():
        cells = [column.cell(entry[column.key]) for column in columns]
        note = [entry["caveat"] or ""] if noted else []
        rows.append([label, str(len(entry["seeds"])), *cells, *note])
    return rows


class Row(NamedTuple):
    """One method in a group."""

    seeds: Sequence[int]
    caveat: str | None
    values: Mapping[Metric, Estimate]

    @classmethod
    def of(cls, entry: MethodEntry) -> "Row":
        values = {metric: entry[metric] for metric in METRICS}
        return cls(entry["seeds"], entry["caveat"], values)


@dataclass(frozen=True)
class Group:
    """The columns of one curriculum, or of the average over curricula."""

    title: str
    columns: Sequence[Column]
    methods: Mapping[str, Row]
    ranked: Sequence[str]
    """The methods that compete for best: those with one protocol and no caveat."""
    comparisons: Comparisons
    against: str | None = None

    @classmethod
    def of(cls, title: str, summary: Summary, columns: Sequence[Column] = ()) -> "Group":
        methods = {label: Row.of(entry) for label, entry in summary["methods"].items()}
        comparisons, against = summary["comparisons"], summary["against"]
        ranked = [
            label
            for label, row in methods.items()
            if (label == against or label in comparisons) and not row.caveat
        ]
        return cls(title, columns or headline(summary), methods, ranked, comparisons, against)

    def seeds(self, label: str) -> int:
        return len(self.methods[label].seeds) if label in self.methods else 0

    def value(self, label: str, column: Column) -> Estimate:
        return self.methods[label].values[column.key] if label in self.methods else estimate({})

    def test(self, label: str, column: Column) -> PairedTest | None:
        return self.comparisons.get(label, {}).get(column.key)

    def is_best(self, label: str, column: Column) -> bool:
        """Whether no rival's printed mean is better, and some rival's is worse."""
        means = {name: self.value(name, column)["mean"] for name in self.ranked}
        merits = {
            name: column.better * round(mean, 3) for name, mean in means.items() if mean is not None
        }
        return label in merits and min(merits.values()) < merits[label] == max(merits.values())


@dataclass(frozen=True)
class Table:
    groups: Sequence[Group]

    @classmethod
    def of(cls, summaries: Mapping[str, Summary]) -> "Table":
        """A group per titled summary, then their average if they are different curricula."""
        groups = [Group.of(title, summary) for title, summary in summaries.items()]
        curricula = {(summary["curriculum"], *summary["tasks"]) for summary in summaries.values()}
        if len(curricula) == len(groups) > 1:
            groups.append(_average(groups))
        return cls(groups)

    @property
    def caveats(self) -> dict[str, str]:
        """Every method's label, with its caveats in any curriculum or an empty string."""
        found: dict[str, dict[str, None]] = {}
        for group in self.groups:
            for label, row in group.methods.items():
                found.setdefault(label, {})[row.caveat or ""] = None
        return {label: " ".join(filter(None, texts)) for label, texts in found.items()}

    def csv(self) -> str:
        """Unrounded numbers, with an empty cell for an undefined one."""
        rows = [self._csv_row(label, caveat) for label, caveat in self.caveats.items()]
        header = [name for name, _ in rows[0]]
        body = [[cell for _, cell in row] for row in rows]
        return to_csv([header, *body])

    def _csv_row(self, label: str, caveat: str) -> list[tuple[str, Cell]]:
        row: list[tuple[str, Cell]] = [("method", label)]
        for group in self.groups:
            prefix = f"{group.title} " if len(self.groups) > 1 else ""
            row.append((f"{prefix}seeds", group.seeds(label)))
            for column in group.columns:
                name, value = prefix + column.key, group.value(label, column)
                low, high = value["ci95"] or (None, None)
                row += [(name, value["mean"]), (f"{name}_low", low), (f"{name}_high", high)]
                if group.against and column.key in COMPARED:
                    test = group.test(label, column)
                    row.append((f"{name}_p", test["p"] if test else None))
        return [*row, ("caveat", caveat)]


def _average(groups: Sequence[Group]) -> Group:
    """Each seed's mean over the curricula, for the seeds that finished all of them."""
    methods = {}
    for label in groups[0].methods:
        if all(label in group.methods for group in groups):
            methods[label] = _mean_row([group.methods[label] for group in groups])
    ranked = [label for label in methods if all(label in group.ranked for group in groups)]
    columns = (*HEADLINE, LIVE) if any(LIVE in group.columns for group in groups) else HEADLINE
    return Group("Average", columns, methods, ranked, {})


def _mean_row(rows: Sequence[Row]) -> Row:
    seeds = [seed for seed in sorted(rows[0].seeds) if all(seed in row.seeds for row in rows)]
    values = {
        metric: estimate({str(seed): _seed_mean(rows, metric, str(seed)) for seed in seeds})
        for metric in METRICS
    }
    return Row(seeds, None, values)


def _seed_mean(rows: Sequence[Row], metric: Metric, seed: str) -> float | None:
    values = [row.values[metric]["per_seed"][seed] for row in rows]
    known = [value for value in values if value is not None]
    return sum(known) / len(known) if len(known) == len(values) else None
