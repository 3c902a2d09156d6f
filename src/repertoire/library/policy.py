"""A policy that acts greedily, with NumPy alone."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from repertoire.networks.mlp import AbstractStored
from repertoire.tasks.adapter import Adapter


class Policy:
    """A function from the environment's observation to an action in the environment's units."""

    def __init__(self, stored: AbstractStored, adapter: Adapter, squashed: bool) -> None:
        self.network, self.adapter = stored.network().function(), adapter
        self.squashed = squashed
        """Whether the action is the tanh of the network's output."""

    def __call__(self, observation: Any) -> Any:
        features = self.adapter.observations.encode(observation)
        return self.adapter.actions.decode(self.act(features[None])[0])

    def start(self, seeds: Sequence[int]) -> None:
        """A stored policy remembers nothing between steps."""

    def act(self, features: np.ndarray, rewards: np.ndarray | None = None) -> np.ndarray:
        outputs = self.network(self.adapter.inputs(features))["policy"]
        return self.adapter.greedy(np.tanh(outputs) if self.squashed else outputs)
