"""One network for every task."""

from typing import Any

from repertoire.learners.model import AbstractModel
from repertoire.library.library import Library
from repertoire.methods.base import Method, require_stored
from repertoire.methods.dense import DenseModel
from repertoire.networks.mlp import MLP


def new_network(method: Method) -> MLP:
    return method.setup.architectures["actor"].new_mlp(method.rng)


def carried_network(method: Method) -> MLP:
    """The network so far: the last one stored, or a new one."""
    library = method.setup.library
    if not library.tasks:
        return new_network(method)
    network = library.stored(library.tasks[-1])
    assert isinstance(network, MLP)
    return network


class Finetune(Method):
    """One network and its critics go on from task to task, so later tasks overwrite earlier ones.

    This is the sequential baseline of Wołczyk et al. 2021 and Nath et al. 2026.
    """

    boundaries = "unused"
    isolates = False
    keeps_optimiser = ("trunk", "heads")

    @classmethod
    def check(cls, settings: Any, tasks: list[str], library: Library | None) -> None:
        require_stored(library, MLP)

    def new_actor(self) -> AbstractModel:
        return DenseModel.of(carried_network(self))

    def new_critic(self, role: str) -> AbstractModel:
        return self.models[role] if self.models else super().new_critic(role)
