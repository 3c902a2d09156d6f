"""The shape of `retain.json`, which docs/studies.md describes."""

from typing import NotRequired, TypedDict

from repertoire.analysis.schema import Estimate

Errors = list[list[float]]
"""By task, one minus the score at each evaluation."""


class AgentEntry(TypedDict):
    """The optional keys compare an agent with the independent one, which so lacks them."""

    lifelong_error: float
    transient_error: float
    converged: bool
    caveat: str | None
    errors: Errors
    transfer_efficiency: NotRequired[Estimate]
    per_task: NotRequired[dict[str, float]]
    gain: NotRequired[float]
    instability: NotRequired[float]
    critical_duration: NotRequired[float | None]


class Duration(TypedDict):
    steps: float
    updates: float
    agents: dict[str, AgentEntry]


class Asymmetry(TypedDict):
    mean_difference: float
    opposite_signs: float


class Pairs(TypedDict):
    gaps: list[list[float]]
    interference: list[list[float | None]]
    asymmetry: Asymmetry
    order: list[str]
    predicted_cost: float
    cost_as_given: float


class RetainStudy(TypedDict):
    format: int
    curriculum: str
    tasks: list[str]
    seeds: list[int]
    advice: str
    warnings: list[str]
    instability_transfer: float | None
    durations: list[Duration]
    pairs: NotRequired[Pairs]
