"""What consolidation does to a library's scores, and to the tasks that are learned from it later.

    python benchmarks/consolidation.py LIBRARY CURRICULUM SEED

The library is that of `audition` on this curriculum and seed. Its stored policies never change, so
its first half is the library as it stood half way. The second half is learned again from that,
once as it is and once consolidated.
"""

import shutil
import sys
import tempfile
from pathlib import Path

import repertoire


def consolidated(source: Path, out: Path) -> Path:
    policies = repertoire.consolidate(source, out).policies
    before, after = repertoire.evaluate(source), repertoire.evaluate(out)
    loss = max(old["score"] - new["score"] for old, new in zip(before, after, strict=True))
    kept = len(set(policies.values()))
    print(f"{len(policies)} policies become {kept}, and no task loses more than {loss:.3f}")
    return out


def learn_later(library: Path, curriculum: str, seed: int, tasks: list[str]) -> None:
    summary = repertoire.run(
        curriculum,
        "audition",
        seed,
        preset="auto",
        out=library.with_name(f"from-{library.name}"),
        settings={"tasks": tasks, "eval_earlier": "run_end"},
        reference=False,
        library=library,
        progress=False,
    )
    metrics = summary["methods"]["audition"]
    figures = (f"{name} {metrics[name]['mean']:.3f}" for name in ("auc", "live_auc", "final"))
    print(f"from the {library.name} half:", ", ".join(figures))


def main(source: str, curriculum: str, seed: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        consolidated(Path(source), Path(folder, "whole"))
        original = shutil.copytree(source, Path(folder, "original"))
        library = repertoire.Library.open(original)
        later = list(library.tasks[len(library.tasks) // 2 :])
        for task in later:
            library.remove(task)
        for half in original, consolidated(original, Path(folder, "consolidated")):
            learn_later(half, curriculum, int(seed), later)


if __name__ == "__main__":
    main(*sys.argv[1:])
