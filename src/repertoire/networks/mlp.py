"""The plain network, and the description that a learner gives of the networks it needs.

Networks compute through their input's array namespace. So one definition trains under JAX, acts
under NumPy and exports to ONNX.
"""

import abc
import functools
import itertools
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from repertoire.core.records import ADDED
from repertoire.networks.convolution import convolve, encoded_size, kernel_shapes, split_image
from repertoire.networks.trees import STATIC, Tree
from repertoire.tasks.images import Encoder

Array = Any
"""A NumPy or JAX array, or a value in an ONNX graph."""
Layers = dict[str, Array]
"""One array per layer: `hidden0`, `hidden1`, … and then the heads."""
Forward = Callable[[Any], dict[str, Array]]

Style = Literal["plain", "normalised", "residual"]
"""How a trunk's layers are joined. `normalised` standardises the first layer's outputs before its
rectifier. `residual` has a linear first layer, a pre-normalised block for each further two, and a
last standardisation (Lee et al. 2024)."""

_Step = Callable[[Array], Array]
_NORM_EPSILON = 1e-3


class AbstractNetwork(Tree):
    @abc.abstractmethod
    def __call__(self, inputs: Any) -> dict[str, Array]:
        """Each head's outputs, (rows, size), for (rows, inputs)."""

    def function(self) -> Forward:
        """The same, for calling many times on few rows, where finding a field costs a layer."""
        return self


class AbstractStored(Tree):
    """One of the closed set of forms in which a library keeps a policy."""

    @abc.abstractmethod
    def network(self) -> AbstractNetwork: ...


class MLP(AbstractNetwork, AbstractStored):
    weights: Layers
    """(outputs, inputs) each."""
    biases: Layers = field(default_factory=dict)
    norm: dict[str, Array] = field(default_factory=dict)
    """`gain` and `shift`. With them the first layer is LayerNorm, then tanh."""
    leak: float = field(default=0.0, metadata=STATIC)
    """The slope of the rectifier below zero."""
    style: Style = field(default="plain", metadata=STATIC | ADDED)
    encoder: Encoder | None = field(default=None, metadata=STATIC | ADDED)
    """If there is one, the layers `conv0`, `conv1`, … read the image that starts the input."""

    def network(self) -> "MLP":
        return self

    def __call__(self, inputs: Array) -> dict[str, Array]:
        return self.function()(inputs)

    def function(self) -> Forward:
        return functools.partial(_forward, _trunk_layers(self), _head_layers(self))


@dataclass(frozen=True, slots=True)
class _Layer:
    weight: Array
    """(inputs, outputs)"""
    bias: Array | None
    activation: Callable[[Array], Array] | None = None

    def __call__(self, values: Array) -> Array:
        values = values @ self.weight if self.bias is None else values @ self.weight + self.bias
        return self.activation(values) if self.activation else values


def trunk(mlp: MLP, values: Array) -> Array:
    for layer in _trunk_layers(mlp):
        values = layer(values)
    return values


def heads(mlp: MLP, values: Array) -> dict[str, Array]:
    return _forward([], _head_layers(mlp), values)


def linear(mlp: MLP, name: str, values: Array) -> Array:
    return _layer(mlp, name)(values)


def rectify(values: Array, leak: float = 0.0) -> Array:
    if isinstance(values, np.ndarray) and not leak:
        # Four times as quick. Under JAX it would have half a gradient at zero.
        return np.maximum(values, 0)
    return values.__array_namespace__().where(values > 0, values, values * leak if leak else 0.0)


def standardise(values: Array, epsilon: float = 1e-5) -> Array:
    xp = values.__array_namespace__()
    values = values - xp.mean(values, axis=-1, keepdims=True)
    variance = xp.mean(values * values, axis=-1, keepdims=True)
    return values / xp.sqrt(variance + epsilon)


def _normalise(values: Array, gain: Array, shift: Array) -> Array:
    return values.__array_namespace__().tanh(standardise(values, _NORM_EPSILON) * gain + shift)


def _standardise_and(activation: _Step, values: Array) -> Array:
    return activation(standardise(values))


def _residual(first: _Layer, second: _Layer, values: Array) -> Array:
    return values + second(first(standardise(values)))


def _forward(hidden: list[_Step], last: dict[str, _Layer], values: Array) -> dict[str, Array]:
    for layer in hidden:
        values = layer(values)
    return {name: head(values) for name, head in last.items()}


def _layer(mlp: MLP, name: str, activation: Callable[[Array], Array] | None = None) -> _Layer:
    return _Layer(mlp.weights[name].T, mlp.biases.get(name), activation)


def _trunk_layers(mlp: MLP) -> list[_Step]:
    usual = functools.partial(rectify, leak=mlp.leak) if mlp.leak else rectify
    first: _Step = functools.partial(_normalise, **mlp.norm) if mlp.norm else usual
    names = hidden_names(mlp.weights)
    if mlp.style == "residual":
        blocks = [
            functools.partial(_residual, _layer(mlp, inner, usual), _layer(mlp, outer))
            for inner, outer in zip(names[1::2], names[2::2], strict=True)
        ]
        return [_layer(mlp, names[0]), *blocks, standardise]
    if mlp.style == "normalised":
        first = functools.partial(_standardise_and, usual)
    dense = [_layer(mlp, name, usual if number else first) for number, name in enumerate(names)]
    return [functools.partial(_encode, mlp, mlp.encoder), *dense] if mlp.encoder else [*dense]


def _encode(mlp: MLP, encoder: Encoder, inputs: Array) -> Array:
    (values, others), shapes = split_image(encoder, inputs), encoder.shapes
    for number, layer in enumerate(encoder.layers):
        kernel, bias = mlp.weights[f"conv{number}"], mlp.biases.get(f"conv{number}")
        values = rectify(convolve(values, kernel, bias, layer, shapes[number : number + 2]))
    return values.__array_namespace__().concat([values, others], axis=1)


def _head_layers(mlp: MLP) -> dict[str, _Layer]:
    return {name: _layer(mlp, name) for name in mlp.weights if not is_hidden(name)}


def is_hidden(name: str) -> bool:
    """Whether a layer is in the trunk."""
    return name.startswith(("hidden", "conv"))


def hidden_names(layers: Layers) -> list[str]:
    """The trunk's fully connected layers, in order."""
    return [f"hidden{n}" for n in range(sum(name.startswith("hidden") for name in layers))]


@dataclass(frozen=True)
class Architecture:
    inputs: int
    hidden: tuple[int, ...]
    heads: dict[str, int]
    layer_norm: bool = False
    leak: float = 0.0
    initialiser: Literal["orthogonal", "glorot"] = "orthogonal"
    style: Style = "plain"
    encoder: Encoder | None = None
    policy_gain: float = 1.0
    """Multiplies a frozen backbone's `policy` head, whose outputs a mask cannot enlarge."""

    @property
    def shapes(self) -> dict[str, tuple[int, int]]:
        """Each layer's (outputs, inputs)."""
        encoder = self.encoder
        widths = encoded_size(encoder, self.inputs) if encoder else self.inputs, *self.hidden
        body = {f"hidden{n}": (b, a) for n, (a, b) in enumerate(itertools.pairwise(widths))}
        body = (kernel_shapes(encoder) if encoder else {}) | body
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
        return MLP(weights, biases, self.new_norm(), self.leak, self.style, self.encoder)
