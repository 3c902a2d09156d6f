"""The ways in which a simulator departs from an ideal environment, and what they mean for a run."""

from collections.abc import Iterator
from dataclasses import dataclass


@dataclass(frozen=True)
class Traits:
    """By default, an environment whose episodes depend on their seed and actions alone."""

    draws_globally: bool = False
    """It draws from the global generator of Python or NumPy."""
    repeats: bool = True
    """A new copy, given the same seeds and actions, does the same."""
    carries_state: bool = False
    """An episode depends on those that the copy played before it."""
    shares_state: bool = False
    """Copies in one process disturb each other."""
    single: str | None = None
    """Why only one copy can be open at a time, if that is so."""

    @property
    def alone(self) -> bool:
        """Whether a copy needs a process to itself."""
        return self.shares_state or self.single is not None

    def notices(self) -> Iterator[str]:
        if not self.repeats:
            yield (
                "It did not repeat itself from the same seed and actions. So two runs of one seed "
                "differ, a frozen policy can seem to forget, and resuming restarts open episodes. "
                "Draw its randomness from `self.np_random`, and clear its state in `reset`. The "
                "check also cannot tell whether its copies share state; if they do, set `workers` "
                "to `learner.environments`."
            )
        if self.carries_state:
            yield (
                "It carries state across resets. So each evaluation builds new copies, whose "
                "scores do not show what builds up in training, and a resumed run differs from an "
                "unbroken one. Clear that state in `reset`."
            )
        if self.single:
            yield (
                f"Only one copy can be open, as {self.single}. So the training copy is closed for "
                "each evaluation, and its episode is then replayed. If the limit holds across "
                "processes, use --jobs 1."
            )
        elif self.shares_state:
            yield (
                "Its copies share state, so each trains in a process of its own. That costs time, "
                "and keeps the figures right."
            )
