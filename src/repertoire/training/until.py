"""Ending a task's training once validation confirms the score that the setting `until` asks for."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from repertoire.core.records import Record
from repertoire.tasks.episodes import Episodes, Scoring

_SHARE = 0.1
"""Attempts wait while they have had more than this share of the task's steps."""
_SCREENING_EPISODES = 2
"""So few are played first, since most attempts fail."""


@dataclass
class Until(Record):
    spent: int = 0
    """Steps of validation."""
    confirmed: bool = False

    def attempt(
        self,
        target: float,
        scoring: Scoring,
        step: int,
        play: Callable[[int], Episodes | None],
        episodes: int,
    ) -> None:
        """If it is time, see whether the policy that `play` plays scores `target`."""
        if self.spent > _SHARE * step:
            return
        # The screening episodes do not count in the confirmation: they were chosen for passing.
        for count in min(_SCREENING_EPISODES, episodes), episodes:
            if (played := play(count)) is None:
                # What is left of the budget cannot pay for another attempt either.
                self.spent = np.iinfo(np.int64).max
                return
            self.spent += int(played.lengths.sum())
            if (scoring(played.returns, played.successes) or 0) < target:
                return
        self.confirmed = True
