"""Running the network once on each distinct observation of a minibatch, not once on each row."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from repertoire.networks.mlp import Array


class Repeats(NamedTuple):
    """Arrays start with (minibatches,)."""

    distinct: Array
    """A row for each distinct observation, then padding."""
    copies: Array
    """Which of those each row repeats."""

    def spread(self, outputs: Array) -> Array:
        """For one minibatch, every row's outputs. Any after the distinct ones are passed on."""
        count = len(self.distinct)
        # A product, since the gradient of a look-up is a slow scatter.
        choice = (self.copies[:, None] == jnp.arange(count)).astype(outputs.dtype)
        spread = jnp.tensordot(choice, outputs[:count], axes=1, precision="highest")
        return jnp.concatenate([spread, outputs[count:]])


def find_repeats(shown: np.ndarray, order: np.ndarray) -> Repeats | None:
    """For the minibatches in `order`, of rows whose observations have the numbers `shown`.

    None if too few repeat. Sizes go in quarters of a minibatch, since each one is compiled.
    """
    minibatches, size = order.shape
    kinds, first, numbers = np.unique(shown, return_index=True, return_inverse=True)
    present = np.zeros((minibatches, len(kinds)), bool)
    np.put_along_axis(present, numbers[order], True, axis=1)
    quarter = max(size // 4, 16)
    count = -(-int(present.sum(axis=1).max()) // quarter) * quarter
    if count >= size:
        return None
    copies = np.take_along_axis(present.cumsum(axis=1) - 1, numbers[order], axis=1)
    distinct = np.zeros((minibatches, count), order.dtype)
    np.put_along_axis(distinct, copies, first[numbers[order]], axis=1)
    return Repeats(distinct, copies)
