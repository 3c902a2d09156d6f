"""Writing the summaries, the tables and the HTML report of one or more output folders."""

import errno
import re
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from repertoire.analysis.results import load
from repertoire.analysis.schema import Summary
from repertoire.analysis.summary import summarise
from repertoire.core.errors import InputError, unknown
from repertoire.core.files import to_json
from repertoire.core.outputs import check_outputs, write_outputs
from repertoire.reports.figures.drawing import Drawing
from repertoire.reports.latex import to_latex
from repertoire.reports.outputs import FIGURES, REPORT, SUMMARY
from repertoire.reports.page import Chapter, render
from repertoire.reports.table import Table

FIGURE_FORMATS = tuple(FIGURES)


def write_report(
    folders: Sequence[Path],
    out: Path | None = None,
    against: str | None = None,
    figures: str | None = None,
) -> list[Summary]:
    """Write each folder's `summary.json`, and `report.html`, `table.csv` and `table.tex` in `out`.

    The summary of a folder that cannot take it goes in `out` too. A file that Repertoire did not
    write is never replaced.

    Args:
        folders: Output folders of `repertoire run`, finished or not.
        out: By default the folder itself, or the current directory if there are several.
        against: The method that the paired tests compare with; by default `amsc`, or the first.
        figures: `svg` or `pdf`, to write every figure into `out/figures` as well.

    Returns:
        The summary of each folder.
    """
    if not folders:
        raise InputError("Name at least one folder of runs to report on.")
    if len({folder.resolve() for folder in folders}) < len(folders):
        raise InputError("A folder is named twice.")
    if figures is not None and figures not in FIGURE_FORMATS:
        raise unknown("figure format", figures, FIGURE_FORMATS)
    out = out or (folders[0] if len(folders) == 1 else Path())
    loaded = [load(folder) for folder in folders]
    labels = [label for results in loaded for label in results.methods]
    if against is not None and against not in labels:
        raise unknown("method", against, labels)
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file, and the report needs a folder.")

    summaries = [summarise(results, against) for results in loaded]
    titles = _titles(folders, summaries)
    chapters = list(map(Chapter.of, titles, loaded, summaries))
    table = Table.of(dict(zip(titles, summaries, strict=True)))

    files = {"table.csv": table.csv(), "table.tex": to_latex(table)}
    files["report.html"] = render(table, chapters)
    drawings = dict(_figure_files(out / "figures", chapters, figures)) if figures else {}
    check_outputs(out, {name: REPORT[name] for name in files})
    for path in drawings:
        FIGURES[path.suffix[1:]].check(path)

    out.mkdir(parents=True, exist_ok=True)
    for folder, title, summary in zip(folders, titles, summaries, strict=True):
        spare = "summary.json" if len(folders) == 1 else f"summary-{_file_name(title)}.json"
        _write_summary(folder, out / spare, to_json(summary))
    write_outputs(out, REPORT, files)
    for path, drawing in drawings.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        FIGURES[path.suffix[1:]].write(path, _encode(drawing, path.suffix[1:]))
    return summaries


def _write_summary(folder: Path, spare: Path, text: str) -> None:
    """Write it beside the runs, or at `spare` if they are read-only or the name is taken."""
    own = folder / "summary.json"
    try:
        SUMMARY.write(own if SUMMARY.may_replace(own) else spare, text)
    except OSError as error:
        if error.errno not in (errno.EACCES, errno.EPERM, errno.EROFS):
            raise
        SUMMARY.write(spare, text)


def _titles(folders: Sequence[Path], summaries: Sequence[Summary]) -> list[str]:
    """Each curriculum's name, with its folder where the name alone is ambiguous."""
    names = [summary["curriculum"] for summary in summaries]
    return [
        name if names.count(name) == 1 else f"{name} ({folder})"
        for name, folder in zip(names, folders, strict=True)
    ]


def _figure_files(
    out: Path, chapters: Sequence[Chapter], suffix: str
) -> Iterator[tuple[Path, Drawing]]:
    for chapter in chapters:
        home = out / _file_name(chapter.title) if len(chapters) > 1 else out
        folders = {home / _file_name(label): own for label, own in chapter.method_figures.items()}
        for folder, drawings in {home: chapter.figures, **folders}.items():
            for name, drawing in drawings.items():
                yield folder / f"{name}.{suffix}", drawing


def _encode(drawing: Drawing, suffix: str) -> str | bytes:
    if suffix == "svg":
        return drawing.svg()
    # Importing Matplotlib takes longer than the rest of a report.
    from repertoire.reports.figures.pdf import to_pdf

    return to_pdf(drawing)


def _file_name(text: str) -> str:
    """A name that any file system and LaTeX accept; a checksum keeps altered ones apart."""
    plain = re.sub(r"[^A-Za-z0-9_-]+", "-", text)[:60].strip("-")
    return plain if plain == text else f"{plain}-{zlib.crc32(text.encode()):08x}".lstrip("-")
