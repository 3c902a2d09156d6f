"""Lifelong reinforcement learning: find earlier policies, reuse them, forget none."""

import importlib
from typing import TYPE_CHECKING, Any

import gymnasium

if TYPE_CHECKING:
    from repertoire.agent.agent import Agent
    from repertoire.api import check, report, run
    from repertoire.core.errors import InputError, RepertoireError, Stopped, TrainingError
    from repertoire.evaluation.trials import evaluate
    from repertoire.evaluation.unlabelled import evaluate_unlabelled
    from repertoire.learning.calibration import calibrate
    from repertoire.learning.consolidation import consolidate
    from repertoire.learning.learn import learn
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

__version__ = "0.2.0"
__all__ = [
    "Agent",
    "Curriculum",
    "InputError",
    "Library",
    "Method",
    "RepertoireError",
    "Stopped",
    "Task",
    "TrainingError",
    "calibrate",
    "check",
    "consolidate",
    "evaluate",
    "evaluate_unlabelled",
    "explain",
    "ingest",
    "learn",
    "perturb",
    "report",
    "retain",
    "run",
    "sweep",
    "transfer",
]

# Imported on first use, so that `--help` and the environments need no JAX.
_HOMES = {
    "learning.calibration": ("calibrate",),
    "learning.consolidation": ("consolidate",),
    "evaluation.unlabelled": ("evaluate_unlabelled",),
    "learning.learn": ("learn",),
    "agent.agent": ("Agent",),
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
_MODULES = ("events", "experience", "learners", "methods", "similarity")


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return importlib.import_module(f"repertoire.{name}")
    for module, exports in _HOMES.items():
        if name in exports:
            return getattr(importlib.import_module(f"repertoire.{module}"), name)
    raise AttributeError(f"module 'repertoire' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*__all__, *_MODULES, "__version__"])


gymnasium.register("repertoire/CTGraph-v0", "repertoire.tasks.ctgraph:CTGraph")
gymnasium.register("repertoire/RoomChain-v0", "repertoire.tasks.roomchain:RoomChain")
gymnasium.register("repertoire/Crossing-v0", "repertoire.tasks.crossings:Crossing")
gymnasium.register("repertoire/MetaWorld-v0", "repertoire.tasks.metaworld:MetaWorld")
gymnasium.register("repertoire/MinAtar-v0", "repertoire.tasks.minatar:MinAtar")
