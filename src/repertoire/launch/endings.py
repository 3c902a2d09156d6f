"""How a job ended. A worker sends this after the job's own events."""

from collections.abc import Callable
from typing import NamedTuple

from repertoire.events import Event


class Ended(NamedTuple):
    error: str | None = None
    bad_input: bool = False
    signal: int | None = None
    """Set if it stopped early, with its state saved."""
    lost: bool = False
    """Whether its process died, through no error of its own."""


Message = Event | Ended
Emit = Callable[[Message], None]
