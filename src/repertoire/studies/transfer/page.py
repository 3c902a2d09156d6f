"""What `repertoire transfer` shows, in a terminal and on its page."""

from repertoire.reports.figures.drawing import BLUE, Dot
from repertoire.reports.figures.heatmaps import heatmaps
from repertoire.studies.page import Rows, Section, Study, number, plot, study_page


def transfer_rows(study: Study) -> Rows:
    titles = {"precision": "Precision", "recall": "Recall", "best_included": "Best source included"}
    rows = [["Retrieval", *titles.values()]]
    return rows + [
        [when, *(number(study["retrieval"][when][key]) for key in titles)]
        for when in ("first", "last")
    ]


def transfer_lines(study: Study) -> list[str]:
    found, stability = study["correlation"], study["retrieval"]["stability"]
    return [
        f"Similarity against transfer over {found['pairs']} pairs: Pearson "
        f"{number(found['pearson'])}, Spearman {number(found['spearman'])}.",
        f"The support's Jaccard similarity is {number(stability['consecutive'])} between "
        f"consecutive retrievals, and {number(stability['first_to_last'])} from first to last.",
    ]


def transfer_page(study: Study) -> str:
    names, (correlation, stability) = study["tasks"], transfer_lines(study)
    maps = {
        key.title(): {(t, s): v for t, row in study[key].items() for s, v in row.items()}
        for key in ("transfer", "similarity")
    }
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
    return study_page(f"Pairwise transfer: {study['curriculum']}", correlation, study, sections)
