"""The files of a report, and how each is told from a user's file of the same name."""

from pathlib import Path

from repertoire.core.outputs import Output, has_keys, starts_with

PAGE = Output("a page", starts_with(rb'<!doctype html>.*<p class="brand">Repertoire report</p>'))
SUMMARY = Output("a summary", has_keys("curriculum", "methods", "comparisons"))
REPORT = {
    "summary.json": SUMMARY,
    "table.csv": Output("a table", starts_with(rb'"?method"?[,;](?>.*?auc_low)(?>.*?caveat)')),
    "table.tex": Output(
        "a table", starts_with(rb"% Needs \\usepackage\{booktabs\}\. Means over seeds")
    ),
    "report.html": PAGE,
}


def _is_our_pdf(path: Path) -> bool:
    # Matplotlib dates a file and uses Type 3 fonts unless it is told otherwise, as `to_pdf` does.
    content = path.read_bytes()
    usual = b"/CreationDate" in content or b"/Type3" in content
    return b"/Creator (Matplotlib" in content and not usual


FIGURES = {
    "svg": Output(
        "a figure",
        starts_with(
            rb'<svg [^>]* fill="none" stroke-linejoin="round" font-family="system-ui, sans-serif">'
        ),
    ),
    "pdf": Output("a figure", _is_our_pdf),
}
