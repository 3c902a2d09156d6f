"""Action distributions. Entries and choices that a task lacks count for nothing."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from repertoire.networks.mlp import Array

_NEVER = -1e9
_LOG_ROOT_TAU = float(np.log(2 * np.pi) / 2)


class Categorical(NamedTuple):
    log_probabilities: Array
    """(rows, entries, choices)"""

    def sample(self, gumbel: Array) -> Array:
        return jnp.argmax(self.log_probabilities + gumbel, axis=-1)

    def log_probability(self, actions: Array) -> Array:
        chosen = jax.nn.one_hot(actions, self.log_probabilities.shape[-1])
        return jnp.sum(chosen * self.log_probabilities, axis=(-2, -1))

    def entropy(self) -> Array:
        return -jnp.sum(jnp.exp(self.log_probabilities) * self.log_probabilities, axis=(-2, -1))

    def divergence(self, other: Any) -> Array:
        """KL(self ‖ other)"""
        gap = self.log_probabilities - other.log_probabilities
        return jnp.sum(jnp.exp(self.log_probabilities) * gap, axis=(-2, -1))


class Gaussian(NamedTuple):
    """Each field is (rows, entries)."""

    mean: Array
    log_std: Array
    allowed: Array

    def sample(self, normal: Array) -> Array:
        return (self.mean + jnp.exp(self.log_std) * normal) * self.allowed

    def log_probability(self, actions: Array) -> Array:
        distance = (actions - self.mean) * jnp.exp(-self.log_std)
        return self._total(-(distance**2) / 2 - self.log_std - _LOG_ROOT_TAU)

    def entropy(self) -> Array:
        return self._total(0.5 + self.log_std + _LOG_ROOT_TAU)

    def divergence(self, other: Any) -> Array:
        """KL(self ‖ other)"""
        gap = self.log_std - other.log_std
        distance = (self.mean - other.mean) * jnp.exp(-other.log_std)
        return self._total((jnp.exp(2 * gap) + distance**2 - 1) / 2 - gap)

    def squashed_sample(self, normal: Array) -> tuple[Array, Array]:
        """An action passed through tanh, and its log-probability."""
        raw = self.sample(normal)
        squashing = 2 * (jnp.log(2.0) - raw - jax.nn.softplus(-2 * raw))
        density = -(normal**2) / 2 - self.log_std - _LOG_ROOT_TAU - squashing
        return jnp.tanh(raw), self._total(density)

    def _total(self, terms: Array) -> Array:
        return jnp.sum(terms * self.allowed, axis=-1)


Distribution = Categorical | Gaussian


def distribution(outputs: Array, log_std: Array, allowed: Array) -> Distribution:
    """The policy for (rows, size) `outputs`.

    `allowed` is (rows or 1, entries, choices) for discrete actions, which ignore `log_std`, and
    (rows or 1, entries) for continuous ones.
    """
    if allowed.ndim == 3:
        logits = jnp.where(allowed, outputs.reshape(-1, *allowed.shape[1:]), _NEVER)
        return Categorical(jax.nn.log_softmax(logits))
    return Gaussian(outputs, jnp.broadcast_to(log_std, outputs.shape), allowed)


Spread = Literal["clipped", "smooth"]
"""How a head `log_std` is kept within bounds."""


def bounded_log_std(raw: Array, spread: Spread) -> Array:
    """Clipped from −20 to 2, or from −5 to 2 with a gradient everywhere."""
    xp = raw.__array_namespace__()
    return xp.clip(raw, -20, 2) if spread == "clipped" else 3.5 * xp.tanh(raw) - 1.5


def policy_from(outputs: dict[str, Array], allowed: Array, spread: Spread) -> Distribution:
    """The policy of a network that gives its own deviations, as an off-policy learner's does."""
    log_std = bounded_log_std(outputs["log_std"], spread) if "log_std" in outputs else 0.0
    return distribution(outputs["policy"], log_std, allowed)


def draw_noise(rng: np.random.Generator, shape: tuple[int, ...], allowed: Array) -> np.ndarray:
    """What `sample` needs for `shape` actions of a task with this `allowed`.

    Randomness is drawn outside compiled code, which then compiles faster and runs no slower.
    """
    draw = rng.gumbel if allowed.ndim == 2 else rng.normal
    return draw(size=shape + allowed.shape).astype(np.float32)


def sampler(
    log_std: Array, allowed: Array, noise: np.ndarray
) -> Callable[[int, Array], np.ndarray]:
    """`sample` in NumPy, from the number of a step of `noise` and a network's outputs."""
    if allowed.ndim == 1:
        offsets = np.exp(log_std) * noise
        return lambda step, means: (means + offsets[step]) * allowed
    gumbels, shape = np.where(allowed, noise, -np.inf), noise.shape[1:]
    return lambda step, logits: (logits.reshape(shape) + gumbels[step]).argmax(-1).astype(np.int32)


def sticky(noise: np.ndarray, chance: float, rng: np.random.Generator) -> np.ndarray:
    """(steps, lanes, …) noise in which each step repeats the one before it with this chance."""
    steps, lanes = noise.shape[:2]
    fresh = rng.random((steps, lanes)) >= chance
    return noise[np.maximum.accumulate(fresh * np.arange(steps)[:, None]), np.arange(lanes)]
