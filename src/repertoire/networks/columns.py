"""Networks that grow by one part per task, each part reading the frozen ones before it."""

import abc
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from repertoire.networks.mlp import (
    MLP,
    AbstractNetwork,
    AbstractStored,
    Array,
    Layers,
    heads,
    hidden_names,
    linear,
    rectify,
    standardise,
    trunk,
)

Context = dict[str, Array]
"""The `inputs`, with what the earlier parts computed from them."""


class AbstractPart(AbstractNetwork):
    """A network whose input is a `Context`."""

    own_file: ClassVar[bool] = True

    @abc.abstractmethod
    def extend(self, context: Context) -> Context:
        """The context for the next part."""


def context_after(parts: Sequence[AbstractPart], inputs: Array) -> Context:
    context = {"inputs": inputs}
    for part in parts:
        context = part.extend(context)
    return context


class Chain(AbstractNetwork, AbstractStored):
    """The last part's policy. Each part is stored once, however many chains include it."""

    parts: tuple[AbstractPart, ...]

    def network(self) -> "Chain":
        return self

    def __call__(self, inputs: Array) -> dict[str, Array]:
        return self.parts[-1](context_after(self.parts[:-1], inputs))


def _appended(context: Context, name: str, values: Array, axis: int) -> Array:
    if name not in context:
        return values
    return values.__array_namespace__().concat([context[name], values], axis=axis)


class Column(AbstractPart):
    """A column of a progressive network (Rusu et al. 2016)."""

    mlp: MLP
    laterals: Layers
    """For hidden layers after the first: weights on the earlier columns' previous layer."""

    def __call__(self, context: Context) -> dict[str, Array]:
        return heads(self.mlp, self._activations(context)[-1])

    def extend(self, context: Context) -> Context:
        feeds = zip(hidden_names(self.mlp.weights)[1:], self._activations(context), strict=False)
        return context | {name: _appended(context, name, values, -1) for name, values in feeds}

    def _activations(self, context: Context) -> list[Array]:
        activations = [context["inputs"]]
        for name in hidden_names(self.mlp.weights):
            values = linear(self.mlp, name, activations[-1])
            if name in self.laterals:
                values = values + context[name] @ self.laterals[name].T
            if name == "hidden0" and self.mlp.style == "normalised":
                values = standardise(values)
            activations.append(rectify(values))
        return activations[1:]


class Unit(AbstractPart):
    """A self-composing policy of CompoNet (Malagón et al. 2024)."""

    encoder: MLP
    """Its trunk gives the features, and its heads any outputs that are not composed."""
    attention: MLP | None = None
    """The five affine maps. The first unit has none, and its encoder has the policy head."""
    correction: MLP | None = None
    spread: MLP | None = None
    """On SAC, the separate network for `log_std`."""

    def __call__(self, context: Context) -> dict[str, Array]:
        features = trunk(self.encoder, context["inputs"])
        outputs = heads(self.encoder, features)
        if self.spread is not None:
            outputs |= self.spread(context["inputs"])
        if self.attention is None or self.correction is None:
            return outputs
        maps, earlier = self.attention, context["policies"]
        keys = linear(maps, "proposal_key", _positioned(earlier))
        proposal = _attend(linear(maps, "proposal_query", features), keys, earlier)
        xp = proposal.__array_namespace__()
        rows = xp.concat([earlier, xp.expand_dims(proposal, axis=1)], axis=1)
        keys = linear(maps, "context_key", _positioned(rows))
        values = linear(maps, "context_value", rows)
        summary = _attend(linear(maps, "context_query", features), keys, values)
        correction = self.correction(xp.concat([summary, features], axis=-1))["policy"]
        return outputs | {"policy": proposal + correction}

    def extend(self, context: Context) -> Context:
        policy = self(context)["policy"]
        row = policy.__array_namespace__().expand_dims(policy, axis=1)
        return context | {"policies": _appended(context, "policies", row, 1)}


def _attend(query: Array, keys: Array, values: Array) -> Array:
    """Attention of (rows, width) queries over (rows, units, ·) keys and values."""
    xp = query.__array_namespace__()
    match = xp.sum(keys * xp.expand_dims(query, axis=1), axis=-1, keepdims=True)
    match = match / keys.shape[-1] ** 0.5
    weights = xp.exp(match - xp.max(match, axis=1, keepdims=True))
    return xp.sum(values * weights / xp.sum(weights, axis=1, keepdims=True), axis=1)


def _positioned(rows: Array) -> Any:
    """Add the sinusoidal encoding of each unit's number. An odd last column gets none."""
    units, width = rows.shape[1:]
    paired = width - width % 2
    angles = np.arange(units)[:, None] / 10_000 ** (np.arange(0, paired, 2) / width)
    encoding = np.zeros((1, units, width), np.float32)
    encoding[0, :, 0:paired:2], encoding[0, :, 1:paired:2] = np.sin(angles), np.cos(angles)
    return rows + encoding
