"""A model whose every weight trains."""

from typing import Any, Self

from repertoire.learners.model import AbstractModel, Groups
from repertoire.networks.mlp import MLP, Layers, is_hidden


def split(mlp: MLP) -> Groups:
    """The groups `trunk` and `heads`, each an `MLP` of those layers alone."""

    def only(layers: Layers, hidden: bool) -> Layers:
        return {name: layer for name, layer in layers.items() if is_hidden(name) == hidden}

    return {
        "trunk": MLP(only(mlp.weights, True), only(mlp.biases, True), mlp.norm, mlp.leak),
        "heads": MLP(only(mlp.weights, False), only(mlp.biases, False)),
    }


def join(trunk: MLP, heads: MLP) -> MLP:
    return MLP(trunk.weights | heads.weights, trunk.biases | heads.biases, trunk.norm, trunk.leak)


class AbstractDense(AbstractModel):
    trainable: Groups

    @classmethod
    def of(cls, mlp: MLP, *frozen: Any) -> Self:
        return cls(split(mlp), *frozen)

    def network(self) -> MLP:
        return join(self.trainable["trunk"], self.trainable["heads"])


class DenseModel(AbstractDense):
    pass
