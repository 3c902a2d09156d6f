"""How SAC acts."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import jax
import numpy as np

from repertoire.learners.behaviour import Behaviour, on_host
from repertoire.learners.model import Prepared, materialise
from repertoire.learners.sac.update import policy_of
from repertoire.networks.mlp import Array


@dataclass
class Uniform(Behaviour):
    """Random actions, with which a task starts. They are the noise itself."""

    def act(self, step: int, inputs: np.ndarray, legal: np.ndarray | None) -> np.ndarray:
        return self.noise[step] * self.adapter.allowed


@dataclass
class Squashed(Behaviour):
    """Samples from the policy's Gaussian, through tanh."""

    def act(self, step: int, inputs: np.ndarray, legal: np.ndarray | None) -> np.ndarray:
        return np.asarray(self._compiled(self.actor.prepare(inputs), self.noise[step]))

    @functools.cached_property
    def _compiled(self) -> Callable[[Prepared, Array], Array]:
        # Flattened once, since doing so at every step would cost more than the network.
        fixed = materialise(self.actor), self.adapter.allowed[None]
        leaves, structure = jax.tree.flatten(on_host(fixed))
        return functools.partial(_act, structure, leaves)


@functools.partial(jax.jit, static_argnums=0)
def _act(
    structure: jax.tree_util.PyTreeDef, leaves: list[Array], inputs: Prepared, noise: Array
) -> Array:
    network, allowed = jax.tree.unflatten(structure, leaves)
    return policy_of(network, inputs, allowed).squashed_sample(noise)[0]
