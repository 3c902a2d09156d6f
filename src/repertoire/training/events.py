"""What a run tells whoever started it."""

from collections.abc import Callable
from typing import NamedTuple


class Status(NamedTuple):
    task: str
    number: int
    """Of the task, from 1."""
    step: int
    """From the start of the run."""
    score: float | None
    mean_return: float | None
    priors: dict[str, float]
    task_done: bool = False


class Notice(NamedTuple):
    text: str


class Ended(NamedTuple):
    error: str | None = None
    bad_input: bool = False
    signal: int | None = None
    """Set if it stopped early, with its state saved."""
    lost: bool = False
    """Whether its process died, through no error of its own."""


Event = Status | Notice | Ended
Emit = Callable[[Event], None]
