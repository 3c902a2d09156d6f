"""Lifelong reinforcement learning: find earlier policies, reuse them, forget none."""

import importlib
from typing import TYPE_CHECKING, Any

import gymnasium

if TYPE_CHECKING:
    from repertoire.api import check, report, run
    from repertoire.core.errors import InputError, RepertoireError, Stopped, TrainingError
    from repertoire.evaluation.trials import evaluate
    from repertoire.library.library import Library
    from repertoire.methods.base import Method
    from repertoire.studies.explain import explain
    from repertoire.studies.outcomes import ingest
    from repertoire.studies.perturb import perturb
    from repertoire.studies.retain.study import retain
    from repertoire.studies.sweep.study import sweep
    from repertoire.studies.transfer.study import transfer
    from repertoire.tasks.curriculum import Curriculum
    from repertoire.tasks.task import Task

__all__ = [
    "Curriculum",
    "InputError",
    "Library",
    "Method",
    "RepertoireError",
    "Stopped",
    "Task",
    "TrainingError",
    "check",
    "evaluate",
    "explain",
    "ingest",
    "perturb",
    "report",
    "retain",
    "run",
    "sweep",
    "transfer",
]

# Imported on first use, so that `--help` and the environments need no JAX.
_HOMES = {
    "studies.outcomes": ("ingest",),
    "core.errors": ("InputError", "RepertoireError", "Stopped", "TrainingError"),
    "api": ("check", "report", "run"),
    "evaluation.trials": ("evaluate",),
    "studies.explain": ("explain",),
    "studies.perturb": ("perturb",),
    "studies.retain.study": ("retain",),
    "studies.sweep.study": ("sweep",),
    "studies.transfer.study": ("transfer",),
    "library.library": ("Library",),
    "methods.base": ("Method",),
    "tasks.curriculum": ("Curriculum",),
    "tasks.task": ("Task",),
}


def __getattr__(name: str) -> Any:
    for module, exports in _HOMES.items():
        if name in exports:
            return getattr(importlib.import_module(f"repertoire.{module}"), name)
    raise AttributeError(f"module 'repertoire' has no attribute {name!r}")


gymnasium.register("repertoire/CTGraph-v0", "repertoire.tasks.ctgraph:CTGraph")
gymnasium.register("repertoire/RoomChain-v0", "repertoire.tasks.roomchain:RoomChain")
gymnasium.register("repertoire/MetaWorld-v0", "repertoire.tasks.metaworld:MetaWorld")
