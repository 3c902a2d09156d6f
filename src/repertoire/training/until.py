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
_SUCCESS_ROUNDS = 3
"""A rate of success is coarse, so it is confirmed on so many times the episodes."""

Play = Callable[[int], Episodes | None]
"""So many episodes of one policy; None if the budget cannot pay for them."""


@dataclass
class Until(Record):
    spent: int = 0
    """Steps of validation."""
    confirmed: bool = False

    def is_due(self, step: int) -> bool:
        return self.spent <= _SHARE * step

    def attempt(
        self, target: float, scoring: Scoring, play: Play, episodes: int
    ) -> Episodes | None:
        """The episodes that confirm the policy that `play` plays, if it scores `target`."""
        # The screening episodes do not count in the confirmation: they were chosen for passing.
        if not self._test(target, scoring, play, min(_SCREENING_EPISODES, episodes)):
            return None
        count = _SUCCESS_ROUNDS * episodes if scoring.success else episodes
        played = self._test(target, scoring, play, count)
        self.confirmed = played is not None
        return played

    def _test(self, target: float, scoring: Scoring, play: Play, count: int) -> Episodes | None:
        """Successes are counted a few at a time, so that it can stop when too many have failed."""
        at_once = _SCREENING_EPISODES if scoring.success else count
        parts: list[Episodes] = []
        for done in range(0, count, at_once):
            if (part := play(min(at_once, count - done))) is None:
                # What is left of the budget cannot pay for another attempt either.
                self.spent = np.iinfo(np.int64).max
                return None
            self.spent += int(part.lengths.sum())
            parts.append(part)
            played = Episodes.joined(parts)
            at_best = np.pad(played.successes, (0, count - len(played.returns)), constant_values=1)
            if (scoring(played.returns, at_best) or 0) < target:
                return None
        return played
