"""`run.json`: what one method was asked to do on one seed, and how far it got."""

from collections.abc import Iterator
from typing import Any, Literal

from pydantic import BaseModel

from repertoire.core.former_fingerprints import abridged

FORMAT = 1
SOURCE = "repertoire source"
"""Among a run's versions, the checksum of Repertoire's own code."""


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
    until: float | None = None
    training_episode_steps: int | None = None
    sample_actions: bool | Literal["best"] = False
    boundaries: Literal["given", "hidden"] = "given"
    log_info: list[str] = []


class MethodRecord(BaseModel):
    name: str
    settings: dict[str, Any] = {}
    sources: dict[str, str] = {}
    """Checksums of the user's own method, learner or embedding code."""
    aids: bool = False
    """Whether the setting `aids` gave it the aids. Some methods always have them."""


class Former(BaseModel):
    """The run as the first release would have fingerprinted it."""

    definitions: dict[str, Any] = {}
    """By task, where that differs from its definition."""
    sources: dict[str, str] = {}
    method_settings: dict[str, Any] = {}
    method_sources: dict[str, str] = {}


class Segment(BaseModel):
    """With hidden boundaries, the agent's belief from this step on."""

    step: int
    task: str
    """The agent's own name for it."""
    is_new: bool


class Outcome(BaseModel):
    status: Literal["running", "stopped", "failed", "finished"] = "running"
    error: str | None = None
    seconds: float = 0
    task_seconds: dict[str, float] = {}
    """Time spent on each finished task."""
    task_steps: dict[str, int] = {}
    """Steps that a task took, if `until` ended it before its budget did."""
    best_prior: dict[str, float] = {}
    """The return on a task's evaluation episodes of the best candidate that it tried, untrained."""
    best_prior_score: dict[str, float | None] = {}
    first_reward: dict[str, int] = {}
    """Steps into each task at its first positive training reward; absent if none came."""
    segments: list[Segment] = []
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
    earlier_builds: list[str] = []
    """Other builds of Repertoire that trained a part of it."""
    former: Former | None = None
    """None in the first release's own records."""
    stale_scores: list[str] = []
    """Tasks whose saved scores may date from before their `score` line changed."""
    outcome: Outcome = Outcome()

    @property
    def build(self) -> str:
        """The version and source checksum of the Repertoire that last trained it."""
        version, source = self.versions.get("repertoire-rl", "unknown"), self.versions.get(SOURCE)
        return f"{version} ({f'source {source[:12]}' if source else 'source not recorded'})"

    def same_protocol(self, other: "RunRecord") -> bool:
        ours, theirs = self._comparable(other), other._comparable(self)
        return ours["protocol"] == theirs["protocol"]

    def differences(self, other: "RunRecord", *, method: bool = True) -> list[str]:
        """Each setting on which the runs differ, as `key: ours -> theirs`."""
        ours, theirs = self._comparable(other), other._comparable(self)
        for run in (ours, theirs):
            if not method:
                del run["method"]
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

    def _comparable(self, other: "RunRecord") -> dict[str, Any]:
        """Its settings, with the strongest fingerprints that both runs have."""
        run = self.model_dump(mode="json", include={"protocol", "learner", "method"})
        if self.former and other.former:
            return run
        protocol, method = run["protocol"], run["method"]
        definitions = self.former.definitions if self.former else {}
        for task in protocol["tasks"]:
            # The score is left as it is, since it can change after training.
            score = {key: value for key, value in task["definition"].items() if key == "score"}
            task["definition"].pop("score", None)
            task["definition"] = abridged(definitions.get(task["name"], task["definition"])) | score
        if self.former:
            protocol["sources"], method["sources"] = self.former.sources, self.former.method_sources
            method["settings"] |= self.former.method_settings
        method["settings"] = {key: abridged(value) for key, value in method["settings"].items()}
        return run


def _keep_shared(ours: dict[str, Any], theirs: dict[str, Any]) -> None:
    for key in ours.keys() ^ theirs.keys():
        ours.pop(key, None)
        theirs.pop(key, None)


def _differences(ours: Any, theirs: Any, key: str) -> Iterator[str]:
    if isinstance(ours, dict) and isinstance(theirs, dict):
        for name in {**ours, **theirs}:
            inner = name if key in ("", "sources") else f"{key}.{name}"
            if key.endswith("sources") and ours.get(name) != theirs.get(name):
                read = " or a value that it reads" if name.startswith("__main__:") else ""
                yield f"the source code of {name}{read}"
            else:
                yield from _differences(ours.get(name), theirs.get(name), inner)
    elif ours != theirs:
        yield f"{key.replace('method.settings.', 'method.')}: {ours!r:.200} -> {theirs!r:.200}"
