"""A model whose every weight trains."""

import dataclasses
from collections.abc import Callable
from typing import Self

from repertoire.learners.model import AbstractModel, Groups
from repertoire.networks.mlp import MLP, is_hidden


def only(mlp: MLP, wanted: Callable[[str], bool]) -> MLP:
    """The part of `mlp` with the wanted layers."""
    weights = {name: layer for name, layer in mlp.weights.items() if wanted(name)}
    biases = {name: layer for name, layer in mlp.biases.items() if wanted(name)}
    norm = mlp.norm if wanted("hidden0") else {}
    return dataclasses.replace(mlp, weights=weights, biases=biases, norm=norm)


def split(mlp: MLP) -> Groups:
    return {"trunk": only(mlp, is_hidden), "heads": only(mlp, lambda name: not is_hidden(name))}


def join(trunk: MLP, heads: MLP) -> MLP:
    weights, biases = trunk.weights | heads.weights, trunk.biases | heads.biases
    return dataclasses.replace(trunk, weights=weights, biases=biases)


class AbstractDense(AbstractModel):
    """Its groups are `trunk` and `heads`. Subclass it to add a loss term or frozen fields."""

    trainable: Groups

    @classmethod
    def of(cls, mlp: MLP, *frozen: object) -> Self:
        return cls(split(mlp), *frozen)

    def network(self) -> MLP:
        return join(self.trainable["trunk"], self.trainable["heads"])


class DenseModel(AbstractDense):
    """A plain network, with nothing added to its loss."""
