"""What passes between a learner and whoever has the environment: how to act, and what happened."""

import abc
import functools
from dataclasses import dataclass
from typing import NamedTuple

import jax
import numpy as np

from repertoire.core.records import Record
from repertoire.learners.model import AbstractModel, Prepared, Tree, materialise
from repertoire.networks.mlp import Forward
from repertoire.tasks.adapter import Adapter
from repertoire.tasks.lanes import Experience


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
    def act(self, step: int, inputs: np.ndarray) -> np.ndarray:
        """The network's actions, (lanes, entries), for (lanes, inputs) at this step, from 0."""

    def outputs(self, inputs: np.ndarray) -> dict[str, np.ndarray]:
        """Each of the actor's heads, (rows, size), for (rows, inputs)."""
        return self._network(self.actor.prepare(inputs))

    @functools.cached_property
    def _network(self) -> Forward:
        # In NumPy: on so few rows, calling compiled code would cost more than the network.
        built = jax.device_get(materialise(self.actor))
        return jax.tree.map(np.asfortranarray, built).function()


class Tabulated(NamedTuple):
    """What a table's collector worked out, by running the actor once on each observation."""

    inputs: Prepared
    """A row per distinct observation."""
    outputs: dict[str, np.ndarray]
    """Likewise, for each head."""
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
