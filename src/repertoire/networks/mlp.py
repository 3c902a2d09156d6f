"""The plain network, and the description that a learner gives of the networks it needs.

Networks compute through their input's array namespace. So one definition trains under JAX, acts
under NumPy and exports to ONNX.
"""

import abc
import functools
import itertools
from dataclasses import dataclass
from typing import Any, Literal

import equinox as eqx
import numpy as np

from repertoire.core.records import Record

Array = Any
"""A NumPy or JAX array, or a value in an ONNX graph."""
Layers = dict[str, Array]
"""One array per layer: `hidden0`, `hidden1`, … and then the heads."""

_NORM_EPSILON = 1e-3


class AbstractNetwork(eqx.Module, Record):
    @abc.abstractmethod
    def __call__(self, inputs: Any) -> dict[str, Array]:
        """Each head's outputs, (rows, size), for (rows, inputs)."""


class AbstractStored(eqx.Module, Record):
    """One of the closed set of forms in which a library keeps a policy."""

    @abc.abstractmethod
    def network(self) -> AbstractNetwork: ...


class MLP(AbstractNetwork, AbstractStored):
    weights: Layers
    """(outputs, inputs) each."""
    biases: Layers = eqx.field(default_factory=dict)
    norm: dict[str, Array] = eqx.field(default_factory=dict)
    """`gain` and `shift`. With them the first layer is LayerNorm, then tanh."""
    leak: float = eqx.field(static=True, default=0.0)
    """The slope of the rectifier below zero."""

    def network(self) -> "MLP":
        return self

    def __call__(self, inputs: Array) -> dict[str, Array]:
        return heads(self, trunk(self, inputs))


# Functions that read each field once: Equinox's look-ups cost as much as NumPy's layers.
def trunk(mlp: MLP, values: Array) -> Array:
    weights, biases, norm, leak = mlp.weights, mlp.biases, mlp.norm, mlp.leak
    for name in hidden_names(weights):
        values = _affine(weights, biases, name, values)
        xp = values.__array_namespace__()
        if norm and name == "hidden0":
            values = values - xp.mean(values, axis=-1, keepdims=True)
            variance = xp.mean(values * values, axis=-1, keepdims=True)
            values = values / xp.sqrt(variance + _NORM_EPSILON)
            values = xp.tanh(values * norm["gain"] + norm["shift"])
        else:
            values = xp.where(values > 0, values, values * leak if leak else 0.0)
    return values


def heads(mlp: MLP, values: Array) -> dict[str, Array]:
    weights, biases = mlp.weights, mlp.biases
    return {name: _affine(weights, biases, name, values) for name in weights if not is_hidden(name)}


def linear(mlp: MLP, name: str, values: Array) -> Array:
    return _affine(mlp.weights, mlp.biases, name, values)


def _affine(weights: Layers, biases: Layers, name: str, values: Array) -> Array:
    values = values @ weights[name].T
    return values + biases[name] if name in biases else values


@functools.cache
def is_hidden(name: str) -> bool:
    return name.startswith("hidden")


def hidden_names(layers: Layers) -> list[str]:
    return [f"hidden{number}" for number in range(sum(map(is_hidden, layers)))]


@dataclass(frozen=True)
class Architecture:
    inputs: int
    hidden: tuple[int, ...]
    heads: dict[str, int]
    layer_norm: bool = False
    leak: float = 0.0
    initialiser: Literal["orthogonal", "glorot"] = "orthogonal"

    @property
    def shapes(self) -> dict[str, tuple[int, int]]:
        """Each layer's (outputs, inputs)."""
        widths = self.inputs, *self.hidden
        body = {f"hidden{n}": (b, a) for n, (a, b) in enumerate(itertools.pairwise(widths))}
        return body | {name: (size, widths[-1]) for name, size in self.heads.items()}

    def new_norm(self) -> dict[str, Array]:
        starts = {"gain": 1, "shift": 0} if self.layer_norm else {}
        return {name: np.full(self.hidden[0], start, np.float32) for name, start in starts.items()}

    def new_weight(self, name: str, shape: tuple[int, int], rng: np.random.Generator) -> Array:
        if self.initialiser == "glorot":
            return (rng.uniform(-1, 1, shape) * np.sqrt(6 / sum(shape))).astype(np.float32)
        q, r = np.linalg.qr(rng.normal(size=(max(shape), min(shape))))
        q = q * np.sign(np.diag(r)) * (1 if is_hidden(name) else 1e-3)
        return np.ascontiguousarray(q if shape[0] >= shape[1] else q.T, np.float32)

    def new_mlp(self, rng: np.random.Generator) -> MLP:
        shapes = self.shapes.items()
        weights = {name: self.new_weight(name, shape, rng) for name, shape in shapes}
        biases = {name: np.zeros(shape[0], np.float32) for name, shape in shapes}
        return MLP(weights, biases, self.new_norm(), self.leak)
