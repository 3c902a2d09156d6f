"""One optimiser per group of a model, with state that saves as plain lists of arrays."""

from collections.abc import Callable

import jax
import optax

from repertoire.learners.model import Groups
from repertoire.networks.mlp import Array

States = dict[str, list[Array]]
"""By group, the arrays of its optimiser's state."""
Choose = Callable[[str], optax.GradientTransformation]
"""Gives the optimiser of a group."""


def fresh(choose: Choose, parameters: Groups) -> States:
    """Each group's state before its first update."""
    return {name: jax.tree.leaves(choose(name).init(group)) for name, group in parameters.items()}


def descend(
    choose: Choose, parameters: Groups, gradients: Groups, states: States
) -> tuple[Groups, States]:
    """The updates to add to `parameters`, and the new states."""
    updates, new_states = {}, {}
    for group, values in parameters.items():
        optimiser = choose(group)
        structure = jax.tree.structure(jax.eval_shape(optimiser.init, values))
        state = jax.tree.unflatten(structure, states[group])
        updates[group], state = optimiser.update(gradients[group], state, values)
        new_states[group] = jax.tree.leaves(state)
    return updates, new_states
