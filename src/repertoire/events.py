"""What an agent or a run tells its `callbacks`.

The tables, TensorBoard and the progress bars listen to the same events. A `step` counts
environment steps from the start of the first task.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from repertoire.core.errors import InputError

__all__ = [
    "Callback",
    "EvaluationEvent",
    "Event",
    "IterationEvent",
    "MixingEvent",
    "NoticeEvent",
    "RetrievalEvent",
    "SegmentEvent",
    "TaskEndEvent",
]


@dataclass(frozen=True)
class Event:
    """Every event says whose it is, since several runs may train at once."""

    method: str
    """The method's label."""
    seed: int
    step: int
    task: str
    """The task that is being learned."""


@dataclass(frozen=True)
class IterationEvent(Event):
    """The learner has trained on one more iteration's steps."""

    mean_return: float | None
    """Of the training episodes that ended in it; None if none did."""
    statistics: Mapping[str, float | str | None]
    """The learner's losses, the method's columns, and the diagnostics."""


@dataclass(frozen=True)
class RetrievalEvent(Event):
    """The method has chosen priors. A task's first and last choice list every candidate."""

    similarities: Mapping[str, float | None]
    weights: Mapping[str, float]


@dataclass(frozen=True)
class EvaluationEvent(Event):
    """A policy has played greedy episodes, which training never hears of."""

    evaluated: str
    """The task that it played: `task`, or an earlier one."""
    score: float | None
    """None if that task has no score range."""
    mean_return: float
    live: bool = False
    """Marks the second evaluation of a method with aids: that of the policy in training, where
    the first may be of an earlier, validated one."""


@dataclass(frozen=True)
class MixingEvent(Event):
    """The make-up of the policy that was just evaluated, if it mixes others."""

    shares: Mapping[str, Mapping[str, float]]
    """By layer and source task."""


@dataclass(frozen=True)
class TaskEndEvent(Event):
    """The task's policy is in the library, with this score, return and priors."""

    score: float | None
    mean_return: float
    priors: Mapping[str, float]


@dataclass(frozen=True)
class SegmentEvent(Event):
    """An agent that is not told its tasks has settled on being in `segment`, its own name."""

    segment: str
    is_new: bool
    """False if it has recognised a stored task."""


@dataclass(frozen=True)
class NoticeEvent(Event):
    """Something that a reader of the results should know."""

    text: str


Callback = Callable[[Event], object]


def listeners(callbacks: Iterable[Callback]) -> list[Callback]:
    """What a user gave as `callbacks`, checked before anything trains."""
    if isinstance(callbacks, Iterable) and all(map(callable, found := list(callbacks))):
        return found
    raise InputError(f"callbacks should be a list of functions, not {callbacks!r:.80}.")
