"""What passes between a learner and whoever has the environment: how to act, and what happened."""

import abc
import functools
from dataclasses import dataclass
from typing import NamedTuple

import jax
import numpy as np

from repertoire.core.records import Record
from repertoire.learners.model import AbstractModel, Prepared, Tree, forward, materialise
from repertoire.networks.mlp import AbstractNetwork, Forward
from repertoire.tasks.adapter import Adapter
from repertoire.tasks.lanes import Experience

_MOST_FOR_NUMPY = 4096
"""Larger images are convolved more quickly in compiled code."""


@dataclass
class Behaviour(Record, abc.ABC):
    """How to act for the next steps of one task. Subclass it as a dataclass, and write `act`.

    All its randomness is drawn beforehand, so an agent can be saved between any two steps.
    """

    adapter: Adapter
    actor: AbstractModel
    noise: np.ndarray
    """(steps, lanes, …). Its length is the number of steps to take."""

    @abc.abstractmethod
    def act(self, step: int, inputs: np.ndarray, legal: np.ndarray | None) -> np.ndarray:
        """The network's actions, (lanes, entries), for (lanes, inputs) at this step, from 0.

        `legal` is (lanes, entries, choices) if the environment says which actions are.
        """

    def cut_after(self) -> int:
        """The steps after which it would have all lanes but the first start again; 0 for never.

        Only a run's own Gymnasium environments grant this.
        """
        return 0

    def outputs(self, inputs: np.ndarray) -> dict[str, np.ndarray]:
        """Each of the actor's heads, (rows, size), for (rows, inputs)."""
        # Through the class, since Equinox takes longer to bind a method than the network to run.
        return self._network(type(self.actor).prepare(self.actor, inputs))

    @functools.cached_property
    def _network(self) -> Forward:
        built = materialise(self.actor)
        if self.adapter.sizes.inputs > _MOST_FOR_NUMPY and self.adapter.sizes.encoder:
            return functools.partial(_compiled_outputs, on_host(built))
        # In NumPy: on so few rows, calling compiled code would cost more than the network.
        return jax.tree.map(np.asfortranarray, jax.device_get(built)).function()


def _compiled_outputs(network: AbstractNetwork, inputs: np.ndarray) -> dict[str, np.ndarray]:
    # Padded to a power of two, so that few numbers of rows are ever compiled for.
    rows = len(inputs)
    padded = np.pad(inputs, ((0, (1 << (rows - 1).bit_length()) - rows), (0, 0)))
    return {name: np.asarray(head)[:rows] for name, head in forward(network, padded).items()}


class Tabulated(NamedTuple):
    """What a table's collector worked out, by running the actor once on each observation."""

    inputs: Prepared
    """A row per distinct observation."""
    outputs: dict[str, np.ndarray]
    """What each head gave for those rows."""
    seen: np.ndarray
    """(steps, lanes): the row of each step's observation."""
    seen_next: np.ndarray


class Rollout(NamedTuple):
    """The steps that a behaviour took."""

    behaviour: Behaviour
    experience: Experience
    tabulated: Tabulated | None = None


def on_host(tree: Tree) -> Tree:
    """On the CPU. Acting is a long chain of tiny steps, each too short to repay a trip to a GPU."""
    # In the user's own process, `JAX_PLATFORMS` may have left the CPU out.
    has_cpu = "cpu" in (jax.config.values["jax_platforms"] or "cpu").split(",")
    return jax.device_put(tree, jax.local_devices(backend="cpu" if has_cpu else None)[0])
