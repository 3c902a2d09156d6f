"""What `repertoire transfer` shows, in a terminal and on its page."""

from repertoire.reports.figures.drawing import BLUE, Dot
from repertoire.reports.figures.heatmaps import Cells, heatmaps
from repertoire.studies.page import Rows, Section, number, plot, study_page
from repertoire.studies.transfer.schema import Matrix, TransferStudy


def transfer_rows(study: TransferStudy) -> Rows:
    rows = [["Retrieval", "Precision", "Recall", "Best source included"]]
    for when in ("first", "last"):
        found = study["retrieval"][when]
        values = found["precision"], found["recall"], found["best_included"]
        rows.append([when, *map(number, values)])
    return rows


def transfer_lines(study: TransferStudy) -> list[str]:
    found, stability = study["correlation"], study["retrieval"]["stability"]
    return [
        f"Similarity against transfer over {found['pairs']} pairs: Pearson "
        f"{number(found['pearson'])}, Spearman {number(found['spearman'])}.",
        f"The support's Jaccard similarity is {number(stability['consecutive'])} between "
        f"consecutive retrievals, and {number(stability['first_to_last'])} from first to last.",
    ]


def transfer_page(study: TransferStudy) -> str:
    names = study["tasks"]
    correlation, stability = transfer_lines(study)
    maps = {"Transfer": _cells(study["transfer"]), "Similarity": _cells(study["similarity"])}
    points = [(x, maps["Transfer"][pair]) for pair, x in maps["Similarity"].items()]
    note = "Transfer is the target's AUC when started from the source, less its AUC from scratch."
    sections = [
        Section("Pairs", note, None, heatmaps(maps, names, names, "Target", "Source", maps)),
        Section("Retrieval against measured transfer", stability, transfer_rows(study)),
    ]
    if points:
        panel = plot([x for x, _ in points], [y for _, y in points], "Similarity", "Transfer")
        panel.drawing.add(*(Dot(panel.at(*point), BLUE, 3) for point in points))
        sections.insert(1, Section("Similarity and transfer", "", None, panel.drawing))
    return study_page(f"Pairwise transfer: {study['curriculum']}", correlation, sections)


def _cells(matrix: Matrix) -> Cells:
    return {(target, source): row[source] for target, row in matrix.items() for source in row}
