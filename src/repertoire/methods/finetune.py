"""One network for every task."""

from typing import Any

from repertoire.core.errors import InputError
from repertoire.learners.model import AbstractModel
from repertoire.library.library import Library
from repertoire.methods.base import Method
from repertoire.methods.dense import DenseModel
from repertoire.methods.masked import require_stored
from repertoire.networks.mlp import MLP


class AbstractShared(Method):
    """A method that carries one network through all tasks, and keeps more than a library does."""

    isolates = False
    keeps_optimiser: tuple[str, ...] = ("trunk", "heads")

    @classmethod
    def check(cls, settings: Any, tasks: list[str], library: Library | None) -> None:
        if library:
            raise InputError("cannot start from a library, which holds only part of its state.")

    def new_actor(self) -> AbstractModel:
        return DenseModel.of(self.carried_network())

    def carried_network(self) -> MLP:
        """The network so far: the last one stored, or a new one."""
        library = self.setup.library
        if not library.tasks:
            return self.new_network()
        network = library.stored(library.tasks[-1])
        assert isinstance(network, MLP)
        return network

    def new_network(self) -> MLP:
        return self.setup.architectures["actor"].new_mlp(self.rng)


class AbstractContinuing(AbstractShared):
    """On SAC, it carries its critics too."""

    def new_critic(self, role: str) -> AbstractModel:
        return self.models[role] if self.models else super().new_critic(role)


class Finetune(AbstractContinuing):
    """Nothing happens when the task changes, so later tasks overwrite earlier ones."""

    @classmethod
    def check(cls, settings: Any, tasks: list[str], library: Library | None) -> None:
        require_stored(library, MLP)
