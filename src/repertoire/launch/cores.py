"""How many cores this process may really use."""

import math
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from repertoire.core.cgroups import cgroup_values


def cores(root: Path = Path("/")) -> int:
    """The least of what its affinity, its control groups and its Slurm job allow."""
    visible = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    # Not every Slurm cluster confines a job to the cores that it was given.
    slurm = (os.environ.get(name, "") for name in ("SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE"))
    return max(min([visible, *map(int, filter(str.isdecimal, slurm)), *_quotas(root)]), 1)


def _quotas(root: Path) -> Iterator[int]:
    """How many cores each control group allows."""
    for words in cgroup_values(root, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"):
        match words:
            case [quota, period] if quota.isdecimal():
                yield math.ceil(int(quota) / int(period))
