"""The table of metrics in LaTeX."""

from collections.abc import Sequence

from repertoire.reports.table import Column, Group, Table

_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    # Bare, these would be read as an argument of the previous row's end.
    | {character: f"{{{character}}}" for character in "[*"}
    | {chr(control): " " for control in range(32)}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
)


def to_latex(table: Table) -> str:
    """A `tabular` in the style of booktabs, with the best means in bold."""
    spans, rules, titles = [""], "", ["Method"]
    for group in table.groups:
        width = len(group.columns) + 1
        spans.append(rf"\multicolumn{{{width}}}{{c}}{{{_escaped(group.title)}}}")
        rules += rf"\cmidrule(lr){{{len(titles) + 1}-{len(titles) + width}}}"
        titles.append("Seeds")
        for column in group.columns:
            titles.append(rf"{column.title} $\{'up' if column.better > 0 else 'down'}arrow$")
    body, notes = [], list[str]()
    for label, caveat in table.caveats.items():
        cells = [_escaped(label)]
        if caveat:
            mark = f"$^{{{len(notes) + 1}}}$"
            cells[0] += mark
            note = rf"\footnotesize {mark}{_escaped(caveat)}"
            notes.append(rf"\multicolumn{{{len(titles)}}}{{p{{0.9\linewidth}}}}{{{note}}} \\")
        for group in table.groups:
            cells.append(str(group.seeds(label)))
            cells += [_cell(group, label, column) for column in group.columns]
        body.append(_row(cells))
    lines = [
        r"% Needs \usepackage{booktabs}. Means over seeds, with 95% bootstrap intervals.",
        rf"\begin{{tabular}}{{l{'c' * (len(titles) - 1)}}}",
        r"\toprule",
        _row(spans),
        rules,
        _row(titles),
        r"\midrule",
        *body,
        r"\bottomrule",
        *notes,
        r"\end{tabular}",
    ]
    return "\n".join(lines) + "\n"


def _escaped(text: str) -> str:
    return text.translate(_ESCAPES)


def _row(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"


def _cell(group: Group, label: str, column: Column) -> str:
    value = group.value(label, column)
    if value["mean"] is None:
        return "--"
    mean = column.number(value["mean"])
    cell = rf"\textbf{{{mean}}}" if group.is_best(label, column) else mean
    if value["ci95"]:
        cell += rf" {{\scriptsize {column.interval(value['ci95'])}}}"
    return cell.replace("-", "$-$")
