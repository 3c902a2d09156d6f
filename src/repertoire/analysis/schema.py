"""The shape of `summary.json`, which docs/report.md describes. An undefined value is None."""

from typing import Literal, NotRequired, TypedDict, get_args

Metric = Literal[
    "auc",
    "live_auc",
    "fwt",
    "fgt",
    "final",
    "final_return",
    "early_auc",
    "steps_to_first_reward",
    "steps_to_first_positive_evaluation",
    "steps_to_reference",
    "seconds",
    "stored_bytes_per_task",
]
METRICS: tuple[Metric, ...] = get_args(Metric)
BySeed = dict[str, float | None]
"""Seeds are strings, as JSON's keys must be."""


class Estimate(TypedDict):
    mean: float | None
    ci95: list[float] | None
    per_seed: BySeed


class TaskEntry(TypedDict):
    auc: BySeed
    final: BySeed
    final_return: BySeed
    steps: NotRequired[BySeed]
    """With `until`, the steps that it took."""
    seconds: NotRequired[BySeed]
    best_prior: NotRequired[BySeed]
    """For a method that holds trials, the score of its best candidate, untrained."""


class Detection(TypedDict):
    delays: list[int]
    """The steps until it settled on another task, for each change that it noticed."""
    misses: int
    false_alarms: int
    returns: int
    """How many times an earlier environment came back."""
    recognised: int
    """How many of those ended under the name that its first visit did."""


class MethodEntry(TypedDict):
    seeds: list[int]
    reference: str | None
    caveat: str | None
    aided: bool
    """Whether its scores are those of its best validated policy, but for `live_auc`."""
    auc: Estimate
    live_auc: Estimate
    fwt: Estimate
    fgt: Estimate
    final: Estimate
    final_return: Estimate
    early_auc: Estimate
    steps_to_first_reward: Estimate
    steps_to_first_positive_evaluation: Estimate
    steps_to_reference: Estimate
    seconds: Estimate
    stored_bytes_per_task: Estimate
    fwt_tasks_left_out: dict[str, int | None]
    per_task: dict[str, TaskEntry]
    detection: NotRequired[dict[str, Detection]]
    """With hidden boundaries, by seed."""


class PairedTest(TypedDict):
    difference: float
    ci95: list[float] | None
    p: float
    exact: bool
    seeds: list[int]


Comparisons = dict[str, dict[Metric, PairedTest | None]]
"""By label, then metric."""


class UnfinishedRun(TypedDict):
    label: str
    seed: int
    status: str
    error: str | None


class Summary(TypedDict):
    format: int
    curriculum: str
    tasks: list[str]
    rescaled: dict[str, list[float]]
    methods: dict[str, MethodEntry]
    against: str
    comparisons: Comparisons
    unfinished: list[UnfinishedRun]
    notices: list[str]
    warnings: list[str]
    advice: list[str]
