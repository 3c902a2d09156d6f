"""Fitting one task's spaces to the network sizes that all of a library's tasks share."""

import functools
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from repertoire.core.records import ADDED, Record
from repertoire.tasks.actions import ActionLayout
from repertoire.tasks.images import Encoder, Gather, Picture
from repertoire.tasks.observations import ObservationLayout
from repertoire.tasks.scaling import Scaling


@dataclass(frozen=True)
class Sizes(Record):
    features: int
    """Not counting the pixels that an encoder reads."""
    entries: int
    """The most entries in an action."""
    choices: int
    """The most values of a discrete entry; 0 for continuous actions."""
    constant: bool = False
    """Whether the input includes a 1, which stands in for a masked network's missing biases."""
    labels: int = 0
    """The length of the one-hot task label in the input, if there is one."""
    encoder: Encoder | None = field(default=None, metadata=ADDED)

    @property
    def inputs(self) -> int:
        pixels = self.encoder.size if self.encoder else 0
        return pixels + self.features + self.constant + self.labels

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
    picture: Picture | None = field(default=None, metadata=ADDED)
    """The image that the encoder reads, if the networks have one."""
    action_steps: int = field(default=1, metadata=ADDED)
    """For how many of the environment's steps the policy holds each action."""

    @functools.cached_property
    def suffix(self) -> np.ndarray:
        """What follows the task's own features in the input: padding, the constant, the label."""
        own = len(self.gather.others) if self.picture else self.observations.size
        padding = np.zeros(self.sizes.features - own)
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

    @functools.cached_property
    def gather(self) -> Gather:
        assert self.picture
        assert self.sizes.encoder
        return self.picture.gather(self.observations, self.sizes.encoder.channels)

    def inputs(self, features: np.ndarray) -> np.ndarray:
        """(..., the task's features) as (..., sizes.inputs). A mask after them is ignored."""
        size, encoder = self.observations.size, self.sizes.encoder
        if encoder:
            inputs = np.concatenate(self._with_pixels(features.reshape(-1, features.shape[-1])), 1)
            return inputs.reshape(*features.shape[:-1], -1)
        inputs = np.empty((*features.shape[:-1], self.sizes.inputs), np.float32)
        inputs[..., :size] = self.scaling(features[..., :size])
        inputs[..., size:] = self.suffix
        return inputs

    def matches(self, other: Any) -> bool:
        """Whether `other`, which has `observations` and `actions`, has the same spaces."""
        return self.observations.matches(other.observations) and self.actions.matches(other.actions)

    def kept(self, features: np.ndarray) -> np.ndarray:
        """Features as experience keeps them: without a mask, and 8-bit if they are only pixels."""
        features, encoder = features[..., : self.observations.size], self.sizes.encoder
        return features.astype(np.uint8) if encoder and encoder.compact else features

    def legal(self, features: np.ndarray) -> np.ndarray | None:
        """As `allowed` for each row, by the mask that follows its features; None without one."""
        if features.shape[-1] == self.observations.size:
            return None
        legal = np.tile(self.allowed, (*features.shape[:-1], 1, 1))
        own = self.allowed & (np.arange(self.sizes.entries) < self.actions.entries)[:, None]
        legal[..., own] = features[..., self.observations.size :] > 0
        return legal

    def pad_actions(self, actions: np.ndarray) -> np.ndarray:
        return np.pad(actions, ((0, 0), (0, self.sizes.entries - self.actions.entries)))

    def greedy(self, outputs: Any, legal: np.ndarray | None = None) -> np.ndarray:
        """The best network actions for (rows, sizes.outputs) logits or means."""
        if not self.actions.discrete:
            return outputs
        logits = outputs.reshape(-1, *self.allowed.shape)
        return np.where(self.allowed if legal is None else legal, logits, -np.inf).argmax(axis=-1)

    def _with_pixels(self, rows: np.ndarray) -> list[np.ndarray]:
        assert self.sizes.encoder
        others, kind = self.gather.others, np.uint8 if self.sizes.encoder.compact else np.float32
        scaled = self.scaling.of_features(others)(rows[:, others])
        parts = self.gather.pixels(rows), scaled, np.tile(self.suffix, (len(rows), 1))
        return [part.astype(kind, copy=False) for part in parts]
