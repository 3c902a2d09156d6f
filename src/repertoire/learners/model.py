"""What a learner trains. A lifelong method supplies these, and the learner sees nothing else."""

import abc
import dataclasses
from typing import Any, NamedTuple, Protocol, Self, TypeVar

import equinox as eqx
import jax
import numpy as np
import optax

from repertoire.core.records import Record
from repertoire.networks import pytrees  # noqa: F401  (it makes networks pytrees)
from repertoire.networks.distributions import Distribution
from repertoire.networks.mlp import AbstractNetwork, AbstractStored, Array
from repertoire.tasks.lanes import Experience

Groups = dict[str, Any]
"""Named groups of arrays. Each group has an optimiser state of its own."""
Prepared = Any
"""What `AbstractModel.prepare` makes of inputs: an array, or a dict of them, with a row each."""
Tree = TypeVar("Tree")


def take(tree: Tree, index: Array | slice | int) -> Tree:
    """The same rows of every array in `tree`."""
    return jax.tree.map(lambda leaf: leaf[index], tree)


class Rows(NamedTuple):
    """PPO's training data, a row per step, as computed when it was collected."""

    inputs: Prepared
    allowed: Array
    actions: Array
    log_probability: Array
    policy: Array
    """The logits or means."""
    log_std: Array
    value: Array
    advantage: Array
    target: Array
    """What the value should have been."""
    surprise: Array
    """The absolute temporal-difference error."""


class Replay(NamedTuple):
    """Old rows to join each minibatch: arrays start with (minibatches, rows)."""

    rows: Rows
    weights: Array
    """Each row's share in the replayed loss. Zero leaves a row out without changing shapes."""
    imitation: Array | None = None
    """Each row's weight in a loss that makes its action likelier."""


class Minibatch(NamedTuple):
    """A minibatch, with what the network now makes of it."""

    rows: Rows
    outputs: dict[str, Array]
    policy: Distribution
    fresh: Array
    """Each row's weight in a mean over the fresh rows; 0 for replayed ones."""
    replayed: Array
    """Each row's weight in a mean over the replayed rows."""


Judged = Minibatch


class AbstractModel(eqx.Module, Record):
    """A network as a pure function of `trainable` and of its other, frozen, fields.

    Frozen values never reach the optimiser. Code is compiled again only when shapes change.
    """

    trainable: eqx.AbstractVar[Groups]

    @abc.abstractmethod
    def network(self) -> AbstractNetwork: ...

    def stored(self) -> AbstractStored:
        """The policy as it acts now, in NumPy arrays."""
        return jax.device_get(materialise(self))

    def prepare(self, inputs: np.ndarray) -> Prepared:
        """What the network reads for (rows, inputs). It must not change during a task."""
        return inputs

    def penalty(self) -> Array:
        """Added to the loss."""
        return 0.0

    def extra_loss(self, batch: Minibatch) -> Array:
        """Added to an on-policy learner's loss. Other learners refuse a model that has one."""
        return 0.0

    def restrict(self, changes: Groups) -> Groups:
        """Zero the gradients and updates of the elements that must not move."""
        return changes

    def optimiser(self, group: str) -> optax.GradientTransformation | None:
        """A group's own optimiser, in place of the learner's."""
        return None

    def with_trainable(self, trainable: Groups) -> Self:
        """A copy with these trainable values, and the same frozen ones."""
        return dataclasses.replace(self, trainable=trainable)

    def having(self, trainable: Groups) -> Self:
        """Another name for `with_trainable`."""
        return self.with_trainable(trainable)


@jax.jit
def materialise(model: AbstractModel) -> AbstractNetwork:
    """The model's network, built once so that many steps can use it."""
    return model.network()


@jax.jit
def forward(network: AbstractNetwork, inputs: Prepared) -> dict[str, Array]:
    return network(inputs)


Models = dict[str, AbstractModel]
"""By role: `actor`, and any critics that the learner asks for."""


class Trainee(Protocol):
    """A method, as a learner sees it."""

    models: Models

    def guide(self) -> AbstractModel | None: ...

    def scout(self) -> AbstractModel | None: ...

    def inherits(self) -> bool: ...

    def bonus(self, experience: Experience) -> np.ndarray | None: ...

    def replay(self, experience: Experience, minibatches: int, size: int) -> Replay | None: ...
