"""Repeating an action for several steps, so that a policy chooses less often."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from repertoire.core.records import Record


@dataclass(frozen=True)
class Hold(Record):
    """An action that is still to be taken for `left` more steps."""

    left: int = 0
    action: np.ndarray | None = None

    def next(self, steps: int, choose: Callable[[], np.ndarray]) -> tuple[np.ndarray, "Hold"]:
        """This step's action, and what is held after it. A newly chosen one lasts for `steps`."""
        action, left = (choose(), steps) if self.action is None else (self.action, self.left)
        return action, Hold(left - 1, action) if left > 1 else RELEASED


RELEASED = Hold()
