"""Does the working tree train exactly as an earlier commit did?

    python benchmarks/same_tables.py [COMMIT] [--only LABELS] [--work DIR]

Every method of the first release is trained briefly on each learner, under both versions. Their
tables and library manifests are compared byte for byte. It lists what differs, and exits with 1.

Results stay in the work folder, so the commit is trained once and a stopped comparison resumes.
"""

import argparse
import contextlib
import fnmatch
import hashlib
import io
import itertools
import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
import time
import traceback
from pathlib import Path

from filelock import FileLock
from same_tables_cases import CASES, SEED, TRANSFER, Case

ROOT = Path(__file__).resolve().parents[1]
THREADS = ("PJRT_NPROC", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


def chosen(only: str) -> list[Case]:
    cases: dict[str, Case] = {}
    for pattern in only.split(","):
        found = {
            case.name: case
            for case in CASES
            if any(fnmatch.fnmatch(name, pattern) for name in (case.name, case.label, case.suite))
        }
        if not found:
            sys.exit(f"No case matches {pattern!r}. They are: {' '.join(c.name for c in CASES)}")
        cases |= found
    return list(cases.values())


def git(*arguments: str) -> bytes:
    done = subprocess.run(["git", "-C", ROOT, *arguments], capture_output=True, check=False)
    if done.returncode:
        sys.exit(f"git {' '.join(arguments)} failed: {done.stderr.decode().strip()}")
    return done.stdout


def commit_sources(commit: str) -> dict[str, bytes]:
    with tarfile.open(fileobj=io.BytesIO(git("archive", commit, "src"))) as archive:
        return {each.name: archive.extractfile(each).read() for each in archive if each.isfile()}


def working_sources() -> dict[str, bytes]:
    paths = (ROOT / "src" / "repertoire").rglob("*")
    kept = (path for path in paths if path.is_file() and "__pycache__" not in path.parts)
    return {path.relative_to(ROOT).as_posix(): path.read_bytes() for path in kept}


def digest(content: object) -> str:
    return hashlib.sha256(repr(content).encode()).hexdigest()[:12]


def unpack(sources: dict[str, bytes], work: Path) -> Path:
    """A folder for this version alone, so that an edit made meanwhile cannot mix two versions."""
    version = work / digest(sorted(sources.items()))
    for name, content in sources.items():
        path = version / name
        if not path.exists() or path.read_bytes() != content:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
    return version


def folder_of(case: Case, version: Path) -> Path:
    """Its name changes with the case's definition, so that stale results are never compared."""
    return version / case.suite / f"{case.label[:60]}-{digest((case, SEED, TRANSFER))}"


def train_version(version: Path, only: str) -> None:
    environment = os.environ | dict.fromkeys(THREADS, "1")
    environment |= {
        "PYTHONPATH": str(version / "src"),
        "JAX_PLATFORMS": "cpu",
        "JAX_COMPILATION_CACHE_DIR": str(version.parent / "compiled"),
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
        "JAX_CPU_ENABLE_ASYNC_DISPATCH": "false",
        "PYGAME_HIDE_SUPPORT_PROMPT": "1",
    }
    # A process for each suite, because compiled code is never freed.
    for _, cases in itertools.groupby(chosen(only), lambda case: case.suite):
        if names := [c.name for c in cases if not (folder_of(c, version) / "done").exists()]:
            command = [
                sys.executable,
                Path(__file__).resolve(),
                "--train",
                "--only",
                ",".join(names),
            ]
            if subprocess.run(command, cwd=version, env=environment, check=False).returncode:
                sys.exit(f"Training under {version} did not finish. Repeat the command to resume.")


def train_here(cases: list[Case]) -> None:
    """Train with the version in the current folder, through the public API alone."""
    import jax

    # `debug` trains in this process, which saves starting one for each case. It would also turn
    # compilation off, and the compiled code is what is to be compared.
    jax.disable_jit = contextlib.nullcontext
    import repertoire

    version = Path.cwd()
    if not Path(repertoire.__file__).is_relative_to(version):
        sys.exit(f"Python imported {repertoire.__file__}, and not the copy in {version}.")
    Path("transfer.json").write_text(json.dumps({"format": 1, "transfer": TRANSFER}))
    for case in cases:
        folder, started = folder_of(case, version), time.process_time()
        folder.parent.mkdir(exist_ok=True)
        with FileLock(f"{folder}.lock"):
            if (folder / "done").exists():
                continue
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            tasks = [repertoire.Task(**t) if isinstance(t, dict) else t for t in case.tasks]
            try:
                repertoire.run(
                    repertoire.Curriculum(tasks, extends=case.extends),
                    case.label,
                    SEED,
                    out=folder / "out",
                    settings=case.settings,
                    reference=False,
                    debug=True,
                    progress=False,
                )
            except repertoire.Stopped:
                sys.exit(1)
            except Exception:
                (folder / "error.txt").write_text(traceback.format_exc())
            else:
                (folder / "done").touch()
        print(f"  {case.name}: {time.process_time() - started:.1f} s", flush=True)


def tables(folder: Path) -> dict[str, bytes]:
    paths = [*folder.glob("out/*/seed-*/*.csv"), *folder.glob("out/*/seed-*/library/library.json")]
    return {path.name: path.read_bytes() for path in sorted(paths)}


def differences(old: Path, new: Path) -> list[str]:
    """How a case's results differ. A table that only the new version writes is no difference."""
    if failed := [folder for folder in (old, new) if not (folder / "done").exists()]:
        return [f"training failed: see {folder / 'error.txt'}" for folder in failed]
    before, after = tables(old), tables(new)
    found = [] if before else [f"{old} has no tables"]
    for name, content in before.items():
        if name not in after:
            found.append(f"{name} is missing")
        elif content != after[name]:
            found.append(f"{name}, {first_difference(content, after[name])}")
    return found


def first_difference(old: bytes, new: bytes) -> str:
    pairs = itertools.zip_longest(old.split(b"\n"), new.split(b"\n"))
    number, lines = next((n, pair) for n, pair in enumerate(pairs, 1) if pair[0] != pair[1])
    was, now = ("(the end)" if line is None else line.decode()[:160] for line in lines)
    return f"line {number}:\n      was {was}\n      now {now}"


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("commit", nargs="?", default="607dc12", help="by default %(default)s")
    parser.add_argument(
        "--only",
        default="*",
        metavar="LABELS",
        help="methods, suites or both, such as amsc,sac,table/mask-*",
    )
    parser.add_argument(
        "--work",
        type=Path,
        default=Path(tempfile.gettempdir(), "repertoire-same-tables"),
        metavar="DIR",
        help="where results and compiled code are kept",
    )
    parser.add_argument("--train", action="store_true", help=argparse.SUPPRESS)
    given = parser.parse_args()
    cases = chosen(given.only)
    if given.train:
        train_here(cases)
        return 0

    old = unpack(commit_sources(given.commit), given.work.resolve())
    new = unpack(working_sources(), given.work.resolve())
    for title, version in ((given.commit, old), ("The working tree", new)):
        print(f"{title}, in {version}", flush=True)
        train_version(version, given.only)

    different = 0
    for case in cases:
        if found := differences(folder_of(case, old), folder_of(case, new)):
            different += 1
            print(f"{case.name} differs:", *found, sep="\n    ")
    print(f"{len(cases) - different} of {len(cases)} cases are the same as under {given.commit}.")
    return 1 if different else 0


if __name__ == "__main__":
    sys.exit(main())
