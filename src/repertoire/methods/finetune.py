"""One network for every task."""

from typing import Any

from repertoire.learners.model import AbstractModel
from repertoire.library.library import Library
from repertoire.methods.base import Method
from repertoire.methods.dense import DENSE_GROUPS, DenseModel
from repertoire.methods.masked import require_stored
from repertoire.networks.mlp import MLP


class Finetune(Method):
    """Nothing happens when the task changes, so later tasks overwrite earlier ones."""

    isolates = False
    keeps_optimiser: Any = DENSE_GROUPS

    @classmethod
    def check(cls, settings: Any, tasks: list[str], library: Library | None) -> None:
        require_stored(library, MLP)

    def new_actor(self) -> AbstractModel:
        return DenseModel.of(self.carried_network())

    def new_critic(self, role: str) -> AbstractModel:
        return self.models[role] if self.models else super().new_critic(role)

    def carried_network(self) -> MLP:
        """The network so far: the last one stored, or a new one."""
        library = self.setup.library
        if not library.tasks:
            return self.setup.architectures["actor"].new_mlp(self.rng)
        network = library.stored(library.tasks[-1]).network()
        assert isinstance(network, MLP)
        return network
