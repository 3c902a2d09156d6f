"""Fitting one task's spaces to the network sizes that all of a library's tasks share."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from repertoire.core.records import Record
from repertoire.tasks.actions import ActionLayout
from repertoire.tasks.observations import ObservationLayout
from repertoire.tasks.scaling import Scaling


@dataclass(frozen=True)
class Sizes(Record):
    features: int
    entries: int
    """The most entries in an action."""
    choices: int
    """The most values of a discrete entry; 0 for continuous actions."""
    constant: bool = False
    """Whether the input includes a 1, which stands in for a masked network's missing biases."""
    labels: int = 0
    """The length of the one-hot task label in the input, if there is one."""

    @property
    def inputs(self) -> int:
        return self.features + self.constant + self.labels

    @property
    def outputs(self) -> int:
        return self.entries * max(self.choices, 1)

    def encode_actions(self, actions: np.ndarray) -> np.ndarray:
        """(..., entries) network actions as (..., outputs) floats: one-hot if discrete."""
        if not self.choices:
            return np.clip(actions, -1, 1)
        return np.eye(self.choices, dtype=np.float32)[actions].reshape(*actions.shape[:-1], -1)


@dataclass(frozen=True)
class Adapter(Record):
    observations: ObservationLayout
    actions: ActionLayout
    scaling: Scaling
    sizes: Sizes
    label: int = 0

    @functools.cached_property
    def suffix(self) -> np.ndarray:
        """What follows the task's own features in the input: padding, the constant, the label."""
        padding = np.zeros(self.sizes.features - self.observations.size)
        label = np.arange(self.sizes.labels) == self.label
        return np.concatenate([padding, np.ones(int(self.sizes.constant)), label], dtype=np.float32)

    @functools.cached_property
    def allowed(self) -> np.ndarray:
        """Which outputs the task has: (entries, choices) if discrete, else (entries,)."""
        if not self.actions.discrete:
            return np.arange(self.sizes.entries) < self.actions.entries
        # An entry that the task lacks has one choice, so it adds no entropy or log-probability.
        extra = self.sizes.entries - self.actions.entries
        choices = np.pad(self.actions.choices, (0, extra), constant_values=1)
        return np.arange(self.sizes.choices) < choices[:, None]

    def inputs(self, features: np.ndarray) -> np.ndarray:
        """(..., the task's features) as (..., sizes.inputs)."""
        inputs = np.empty((*features.shape[:-1], self.sizes.inputs), np.float32)
        inputs[..., : features.shape[-1]] = self.scaling(features)
        inputs[..., features.shape[-1] :] = self.suffix
        return inputs

    def greedy(self, outputs: Any) -> np.ndarray:
        """The best network actions for (rows, sizes.outputs) logits or means."""
        if not self.actions.discrete:
            return outputs
        logits = outputs.reshape(-1, *self.allowed.shape)
        return np.where(self.allowed, logits, -np.inf).argmax(axis=-1)
