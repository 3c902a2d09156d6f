"""A recurrent encoder of short runs of steps (after Rakelly et al. 2019, Zintgraf et al. 2021)."""

import functools
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
import optax

from repertoire.core.settings import Count, Positive
from repertoire.similarity.base import Embedding, EmbeddingSettings, Parts, Transitions

WINDOW = 16
Weights = dict[str, Any]


class ContextSettings(EmbeddingSettings):
    width: Count = 64


class RandomContext(Embedding):
    """The mean final state of an untrained GRU."""

    Settings: ClassVar[type[Any]] = ContextSettings
    window = WINDOW

    def draw(self, batch: Transitions, rng: np.random.Generator) -> Parts:
        width, row, features = self.settings.width, batch.matrix().shape[1], batch.states.shape[1]
        shapes = {
            "input": (row, 3 * width),
            "recurrent": (width, 3 * width),
            "decoder": (width + features + batch.actions.shape[1], width),
            "prediction": (width, 1 + features),
        }
        weights = {}
        for name, (inputs, outputs) in shapes.items():
            # The last row is the bias.
            layer = rng.uniform(-1, 1, (inputs + 1, outputs)) / np.sqrt(inputs)
            weights[name] = layer.astype(np.float32)
        return {"weights": weights}

    def embed(self, parts: Parts, batch: Transitions) -> np.ndarray:
        return np.asarray(_final_state(parts["weights"], windows(batch)))


class LearnedSettings(ContextSettings):
    learning_rate: Positive = 1e-3


class LearnedContext(RandomContext):
    """The GRU learns to predict each next step. Stored embeddings go stale as it does."""

    Settings = LearnedSettings

    def learn(self, parts: Parts, batch: Transitions) -> Parts:
        rate, state = self.settings.learning_rate, parts.get("optimiser")
        weights, state = jax.device_get(_step(rate, parts["weights"], state, windows(batch)))
        return {"weights": weights, "optimiser": state}


def windows(batch: Transitions) -> np.ndarray:
    """(steps, windows, columns)"""
    rows = batch.matrix().astype(np.float32)
    if len(rows) % WINDOW:
        raise ValueError(f"A context encoder reads runs of {WINDOW} steps, not {len(rows)} rows.")
    return rows.reshape(-1, WINDOW, rows.shape[1]).swapaxes(0, 1)


def _affine(layer: Any, values: Any) -> Any:
    return values @ layer[:-1] + layer[-1]


def _run(weights: Weights, steps: Any) -> tuple[Any, Any]:
    """The final state, and the state before each step."""

    def step(state: Any, given: Any) -> tuple[Any, Any]:
        reset, keep, new = jnp.split(given, 3, axis=-1)
        old_reset, old_keep, old = jnp.split(_affine(weights["recurrent"], state), 3, axis=-1)
        candidate = jnp.tanh(new + jax.nn.sigmoid(reset + old_reset) * old)
        kept = jax.nn.sigmoid(keep + old_keep)
        return kept * state + (1 - kept) * candidate, state

    start = jnp.zeros((steps.shape[1], len(weights["recurrent"]) - 1), steps.dtype)
    return jax.lax.scan(step, start, _affine(weights["input"], steps))


@jax.jit
def _final_state(weights: Weights, steps: Any) -> Any:
    return _run(weights, steps)[0].mean(axis=0)


def prediction_error(weights: Weights, steps: Any) -> Any:
    """Of each row's reward and next state, from its state and action and the rows before it."""
    given = len(weights["decoder"]) - len(weights["recurrent"])
    known = jnp.concatenate([_run(weights, steps)[1], steps[..., :given]], axis=-1)
    predicted = _affine(weights["prediction"], jax.nn.relu(_affine(weights["decoder"], known)))
    return jnp.mean((predicted - steps[..., given:-1]) ** 2)


@functools.partial(jax.jit, static_argnums=0)
def _step(rate: float, weights: Weights, leaves: Any, steps: Any) -> tuple[Weights, Any]:
    adam = optax.adam(rate)
    state = adam.init(weights)
    if leaves is not None:
        state = jax.tree.unflatten(jax.tree.structure(state), leaves)
    updates, state = adam.update(jax.grad(prediction_error)(weights, steps), state)
    return optax.apply_updates(weights, updates), jax.tree.leaves(state)
