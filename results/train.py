"""Train the runs in plan.py that this folder lacks, and copy in their evidence.

    python results/train.py WORK [STUDY ...]

Whole runs, with their libraries, go under WORK. Repeat the command to resume.
"""

import json
import shutil
import sys
from collections import defaultdict
from pathlib import Path

from plan import RUNS, STUDIES, Rows

import repertoire
from repertoire.runs.folder import RunFolder, find_runs

HERE = Path(__file__).parent
FIRST_SEED = 86


def missing(rows: Rows) -> dict[tuple[str, ...], list[int]]:
    """The seeds that lack each group of methods."""
    seeds = defaultdict(list)
    for seed in rows.seeds:
        folders = {label: RunFolder.of(HERE / rows.study, label, seed) for label in rows.labels}
        if labels := tuple(label for label, folder in folders.items() if not folder.started):
            seeds[labels].append(seed)
    return seeds


def keep_evidence(work: Path, study: str) -> None:
    for run in find_runs(work / study):
        record = run.record()
        kept = RunFolder.of(HERE / study, record.label, record.seed)
        if record.outcome.status == "finished" and not kept.started:
            kept.path.mkdir(parents=True, exist_ok=True)
            retrieval = ["retrieval.csv"] * (record.seed == FIRST_SEED)
            live = ["live.csv"] * run.has_live_table
            for name in ["evaluations.csv", *live, *retrieval]:
                shutil.copy(run.path / name, kept.path)
            # Last, since it marks a run as present. Its indentation would be half its size.
            fields = json.loads((run.path / "run.json").read_bytes())
            (kept.path / "run.json").write_text(json.dumps(fields, separators=(",", ":")) + "\n")


def main(work: Path, studies: list[str]) -> None:
    if unknown := set(studies) - STUDIES.keys():
        sys.exit(f"There is no study {min(unknown)}. There are: {', '.join(STUDIES)}.")
    for rows in (rows for rows in RUNS if not studies or rows.study in studies):
        curriculum, preset, settings = STUDIES[rows.study]
        options = {"preset": preset, "settings": settings, "out": work / rows.study}
        for labels, seeds in missing(rows).items():
            try:
                repertoire.run(curriculum, labels, seeds, reference=False, **options)
            finally:
                keep_evidence(work, rows.study)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), sys.argv[2:])
