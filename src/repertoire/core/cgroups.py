"""Reading the limits that a container or a Slurm job puts on this process."""

import os
from collections.abc import Iterator
from pathlib import Path


def cgroup_values(root: Path, *files: str) -> Iterator[list[str]]:
    """The words in `files`, for this process's groups and those above, under cgroup v1 and v2."""
    for line in _text(root / "proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        group = Path(path.lstrip("/"))
        for level in (group, *group.parents):
            folder = root / "sys/fs/cgroup" / controllers / level
            yield " ".join(_text(folder / name) for name in files).split()


def _text(path: Path) -> str:
    return path.read_text() if os.access(path, os.R_OK) else ""
