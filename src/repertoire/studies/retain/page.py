"""What `repertoire retain` shows, in a terminal and on its page."""

from collections.abc import Sequence

import numpy as np

from repertoire.reports.figures.drawing import BLUE, GREEN, GREY, ORANGE, Dot, Drawing
from repertoire.reports.figures.heatmaps import heatmaps
from repertoire.reports.figures.panels import legend, task_grid
from repertoire.studies.page import Rows, Section, number, plot, study_page
from repertoire.studies.retain.schema import Duration, Pairs, RetainStudy


def retain_rows(study: RetainStudy) -> Rows:
    header = "Steps, Updates, Agent, ALE, Transient, TE, Gain, Instability, Critical steps"
    rows = [header.split(", ")]
    for duration in study["durations"]:
        for label, agent in duration["agents"].items():
            row = [f"{duration['steps']:,.0f}", f"{duration['updates']:,.0f}", label]
            row += [number(agent["lifelong_error"]), number(agent["transient_error"], "z,.0f")]
            if efficiency := agent.get("transfer_efficiency"):
                bounds = efficiency["ci95"]
                interval = f" [{number(bounds[0])}, {number(bounds[1])}]" if bounds else ""
                critical = agent["critical_duration"]
                row += [number(efficiency["mean"]) + interval]
                row += [number(agent["gain"], "z,.0f"), number(agent["instability"])]
                row += ["never" if critical is None else f"{critical:,.0f}"]
            rows.append(row + [""] * (len(rows[0]) - len(row)))
    return rows


def retain_page(study: RetainStudy) -> str:
    longest, names = study["durations"][-1], study["tasks"]
    agents = longest["agents"]
    retaining = {label: agent for label, agent in agents.items() if "per_task" in agent}
    by_task = [[n, *(number(a["per_task"][n]) for a in retaining.values())] for n in names]
    sections = [
        Section(
            "Transfer Efficiency",
            "ALE is the mean error while a task is current, and TE is itl's less the agent's, so "
            "positive favours retention. TE = Gain / Steps − Instability. The specialists' mean "
            f"error on other tasks, the second proxy for instability, is "
            f"{number(study['instability_transfer'])}. "
            + " ".join(f"{label}: {agent['caveat']}" for label, agent in retaining.items()),
            retain_rows(study),
        ),
        Section(
            "Error by task", "Means over seeds, over each task's budget.", None, _errors(study)
        ),
        Section("Transfer Efficiency by task", "", [["Task", *retaining], *by_task]),
    ]
    if len(study["durations"]) > 1:
        note = "Measured for jtl, and predicted from the longest duration's gain and instability."
        sections.append(Section("Against task duration", note, None, _crossing(study["durations"])))
    if pairs := study.get("pairs"):
        cells = {
            "Interference": _cells(names, pairs["interference"]),
            "Raw gap": _cells(names, pairs["gaps"]),
        }
        drawing = heatmaps(cells, names, names, "Task evaluated", "Partner", cells)
        sections.append(
            Section("Pairwise interference", " ".join(pair_lines(pairs)), None, drawing)
        )
    title = f"Retain or adapt: {study['curriculum']}"
    return study_page(title, study["advice"], sections, study["warnings"])


def pair_lines(pairs: Pairs) -> list[str]:
    asymmetry = pairs["asymmetry"]
    return [
        "Positive interference means that the partner hurts.",
        f"A pair's two gaps differ by {asymmetry['mean_difference']:.3f} on average, and have "
        f"opposite signs in {asymmetry['opposite_signs']:.0%} of pairs.",
        f"Suggested order: {', '.join(pairs['order'])}.",
        f"Its cost is a prediction: {pairs['predicted_cost']:z.3f}, against "
        f"{pairs['cost_as_given']:z.3f} as given.",
    ]


def _cells(
    names: Sequence[str], matrix: Sequence[Sequence[float | None]]
) -> dict[tuple[str, str], float]:
    return {
        (names[row], names[column]): value
        for row, values in enumerate(matrix)
        for column, value in enumerate(values)
        if value is not None
    }


def _errors(study: RetainStudy) -> Drawing:
    agents = study["durations"][-1]["agents"]
    colours = dict(zip(agents, (GREY, BLUE, GREEN), strict=False))
    panels = task_grid(study["tasks"], above=22)
    for index, panel in enumerate(panels):
        panel.y_label(0, "0")
        panel.y_label(1, "1")
        for label, agent in agents.items():
            curve = agent["errors"][index]
            panel.line((((n + 1) / len(curve), e) for n, e in enumerate(curve)), colours[label])
    legend(panels[0].drawing, panels[0].left, colours)
    return panels[0].drawing


def _crossing(durations: Sequence[Duration]) -> Drawing:
    joint = durations[-1]["agents"]["jtl"]
    steps = [duration["steps"] for duration in durations]
    efficiencies = [duration["agents"]["jtl"]["transfer_efficiency"] for duration in durations]
    measured = [efficiency["mean"] or 0.0 for efficiency in efficiencies]
    critical = joint["critical_duration"]
    shown = [critical] if critical and critical < 10 * steps[-1] else []
    grid = np.linspace(min(steps + shown), max(steps + shown), 100)
    predicted = np.clip(joint["gain"] / grid - joint["instability"], -1, 1)
    panel = plot(steps + shown, [0, *measured, *predicted], "Steps per task", "Transfer Efficiency")
    panel.line(zip(grid, predicted, strict=True), GREY)
    for crossing in shown:
        panel.line([(crossing, y) for y in panel.ys], ORANGE)
    panel.drawing.add(*(Dot(panel.at(x, y), BLUE, 4) for x, y in zip(steps, measured, strict=True)))
    legend(panel.drawing, 70, {"measured": BLUE, "predicted": GREY, "predicted crossing": ORANGE})
    return panel.drawing
