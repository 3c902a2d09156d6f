"""Lifelong reinforcement learning: find earlier policies, reuse them, forget none."""

import importlib
from typing import TYPE_CHECKING, Any

import gymnasium

if TYPE_CHECKING:
    from repertoire.analysis.outcomes import ingest
    from repertoire.core.errors import InputError, RepertoireError, Stopped, TrainingError
    from repertoire.experiment.api import check, report, run
    from repertoire.experiment.evaluate import evaluate
    from repertoire.experiment.explain import explain
    from repertoire.experiment.perturb import perturb
    from repertoire.experiment.retain import retain
    from repertoire.experiment.sweep import sweep
    from repertoire.experiment.transfer import transfer
    from repertoire.library.library import Library
    from repertoire.methods.base import Method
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
    "analysis.outcomes": ("ingest",),
    "core.errors": ("InputError", "RepertoireError", "Stopped", "TrainingError"),
    "experiment.api": ("check", "report", "run"),
    "experiment.evaluate": ("evaluate",),
    "experiment.explain": ("explain",),
    "experiment.perturb": ("perturb",),
    "experiment.retain": ("retain",),
    "experiment.sweep": ("sweep",),
    "experiment.transfer": ("transfer",),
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
