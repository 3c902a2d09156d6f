"""`run.json`: what one method was asked to do on one seed, and how far it got."""

from collections.abc import Iterator
from typing import Any, Literal

from pydantic import BaseModel

FORMAT = 1


class TaskRecord(BaseModel):
    name: str
    steps: int
    """The budget, after rounding up to whole iterations."""
    eval_every: int
    definition: dict[str, Any]
    """The environment, its arguments and wrappers, and how it is scored."""


class Protocol(BaseModel):
    """What must be equal for two runs' results to be compared."""

    tasks: list[TaskRecord]
    eval_episodes: int
    eval_earlier: Literal["task_end", "run_end", "always"]
    eval_max_steps: int
    inputs: dict[str, Any] = {}
    """How observations and actions reach the networks."""
    simulators: dict[str, str] = {}
    """Versions of the packages that define the tasks."""
    sources: dict[str, str] = {}
    """Checksums of the user's own environment code."""
    library: str | None = None
    """Checksum of the library that the run started from."""


class MethodRecord(BaseModel):
    name: str
    settings: dict[str, Any] = {}
    sources: dict[str, str] = {}
    """Checksums of the user's own method, learner or embedding code."""
    aids: bool = False
    """Whether the setting `aids` gave it the aids. Some methods always have them."""


class Outcome(BaseModel):
    status: Literal["running", "stopped", "failed", "finished"] = "running"
    error: str | None = None
    seconds: float = 0
    task_seconds: dict[str, float] = {}
    """Time spent on each finished task."""
    first_reward: dict[str, int] = {}
    """Steps into each task at its first positive training reward; absent if none came."""
    stored_bytes: int = 0
    """What this run added to its library."""
    notices: list[str] = []


class RunRecord(BaseModel):
    format: int = FORMAT
    label: str
    """The method with its settings, as typed. It names the folder and the table row."""
    seed: int
    curriculum: str
    preset: str
    protocol: Protocol
    learner: dict[str, Any]
    method: MethodRecord
    reference: str | None = None
    """The label of the from-scratch run that forward transfer is measured against."""
    caveat: str | None = None
    """What a reader must know before comparing this method with others."""
    versions: dict[str, str] = {}
    outcome: Outcome = Outcome()

    def differences(self, other: "RunRecord", *, method: bool = True) -> list[str]:
        """Each setting on which the runs differ, as `key: ours -> theirs`."""
        parts = {"protocol", "learner", "method"} if method else {"protocol", "learner"}
        ours, theirs = (run.model_dump(mode="json", include=parts) for run in (self, other))
        for run in (ours, theirs):
            run.update(run.pop("protocol"))
            tasks = run.pop("tasks")
            run["tasks"] = [task["name"] for task in tasks]
            run["task"] = {task["name"]: task for task in tasks}
        # A setting that a later release added has a default that keeps the earlier behaviour.
        _keep_shared(ours["learner"], theirs["learner"])
        if method:
            _keep_shared(ours["method"]["settings"], theirs["method"]["settings"])
        if ours["tasks"] != theirs["tasks"]:
            del ours["task"], theirs["task"]
        return list(_differences(ours, theirs, ""))


def _keep_shared(ours: dict[str, Any], theirs: dict[str, Any]) -> None:
    for key in ours.keys() ^ theirs.keys():
        ours.pop(key, None)
        theirs.pop(key, None)


def _differences(ours: Any, theirs: Any, key: str) -> Iterator[str]:
    if isinstance(ours, dict) and isinstance(theirs, dict):
        for name in {**ours, **theirs}:
            inner = name if key in ("", "sources") else f"{key}.{name}"
            if key.endswith("sources") and ours.get(name) != theirs.get(name):
                yield f"the source code of {name}"
            else:
                yield from _differences(ours.get(name), theirs.get(name), inner)
    elif ours != theirs:
        yield f"{key.replace('method.settings.', 'method.')}: {ours!r:.200} -> {theirs!r:.200}"
