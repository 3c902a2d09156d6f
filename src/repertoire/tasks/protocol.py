"""The settings of a run, apart from the learner's and the method's own."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, field_validator

from repertoire.core.errors import InputError
from repertoire.core.settings import Count, Number, Positive, Settings, Share, Whole
from repertoire.tasks.hosting import MAX_PROCESSES
from repertoire.tasks.observations import MAX_FEATURES
from repertoire.tasks.scaling import Scaling, blurs

MAX_OUTPUTS = 10_000

_Size = Annotated[Count, Field(le=1024)]
Convolutions = Annotated[tuple[tuple[_Size, _Size, _Size], ...], Field(min_length=1, max_length=16)]
"""Each layer's filters, the side of its kernel, and its stride."""


class Reserve(Settings):
    """Room in the networks for the larger spaces of tasks that a later run may add."""

    observations: Whole = Field(0, le=MAX_FEATURES)
    """Features of an observation, one-hot values included."""
    actions: Whole = Field(0, le=MAX_OUTPUTS)
    """Values of a discrete action, or entries of a continuous one."""
    action_entries: Whole = Field(0, le=MAX_OUTPUTS)
    """Entries of a MultiDiscrete action."""
    channels: Whole = Field(0, le=1000, exclude_if=lambda value: not value)
    """Channels of an image that an encoder reads."""


class Units(Settings):
    """A scaling that all tasks share, so that a sensor's reading means the same in each."""

    centre: tuple[Number, ...]
    deviation: tuple[Annotated[Number, Field(ge=1e-30, le=1e30)], ...]

    def scaling(self, task: str, features: int) -> Scaling:
        if not len(self.centre) == len(self.deviation) == features:
            raise InputError(
                f"Task {task!r} has {features} features, but units.centre has "
                f"{len(self.centre)} numbers and units.deviation has {len(self.deviation)}."
            )
        centre, deviation = np.array(self.centre), np.array(self.deviation)
        return Scaling.standard(centre, deviation, wide=bool(blurs(centre, deviation).any()))


class RunSettings(Settings):
    tasks: list[Any] | None = Field(None, min_length=1)
    """The names of the tasks to train, in order; by default all."""
    steps_per_task: Count = 102_400
    """Environment steps per task, rounded up to whole iterations."""
    eval_every: Count | None = None
    """Steps between evaluations; by default a tenth of each task's budget."""
    eval_episodes: Count = Field(10, le=10_000)
    """Greedy episodes per evaluation."""
    eval_earlier: Literal["task_end", "run_end", "always"] = "task_end"
    """When finished tasks are evaluated again."""
    eval_max_steps: Count = 10_000
    """An evaluation episode that has not ended by then is cut short."""
    workers: Count = Field(1, le=MAX_PROCESSES)
    """Processes that step each run's environments. It does not change results."""
    until: Annotated[Share, Field(gt=0)] | None = None
    """Stop training a task once validation confirms this score."""
    training_episode_steps: Count | None = None
    """Truncate training episodes here. Validation and evaluation play whole ones."""
    least_deviation: Positive | None = None
    """A measured scaling takes no feature's deviation to be smaller than this."""
    units: Units | None = None
    """Standardise every task's features by these, in place of a measured scaling."""
    observation_scale: Positive | None = None
    """Multiply observations by this, in place of `units` or a measured scaling."""
    constant_input: bool = True
    """Add a constant 1 to the networks' input."""
    encoder: Literal["auto", "flat"] | Convolutions | None = None
    """Whether convolutions read an image. By default they do under the preset `auto` alone."""
    action_masks: bool = True
    """Take only the actions that an environment says are legal."""
    sample_actions: bool | Literal["best"] = False
    """Sample discrete actions in evaluation and in the stored policy, or do what validates best."""
    boundaries: Literal["given", "hidden"] = "given"
    """If hidden, the agent is not told which task it is in, or when that changes."""
    log_info: list[str] = Field(default_factory=list, max_length=100)
    """The keys of numbers in `info` whose means go into `diagnostics.csv`."""
    reserve: Reserve = Reserve()
    env: dict[str, Any] = Field(default_factory=dict)
    """Arguments for every task's environment."""
    learner: dict[str, Any] = Field(default_factory=dict)
    method: dict[str, Any] = Field(default_factory=dict)

    @field_validator("tasks", "log_info", mode="before")
    @classmethod
    def _split(cls, tasks: Any) -> Any:
        return [name.strip() for name in tasks.split(",")] if isinstance(tasks, str) else tasks

    def scaling(self, task: str, measured: Scaling, earlier: Iterable[Scaling]) -> Scaling:
        """What a task's features are scaled by, given its own measure and earlier tasks'."""
        features = len(measured.shift)
        if self.observation_scale is not None:
            return Scaling.fixed(features, self.observation_scale)
        if self.units:
            return self.units.scaling(task, features)
        return measured.with_least_deviation(self.least_deviation).or_earlier(earlier)

    def convolves(self, preset: str) -> bool:
        return preset == "auto" if self.encoder is None else self.encoder != "flat"
