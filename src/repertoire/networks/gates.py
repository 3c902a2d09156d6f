"""From scores to gates, with the gradients that train them (Nath et al. 2026, section 3)."""

import jax
import jax.numpy as jnp
import numpy as np

from repertoire.networks.mlp import Array

_LEAST_NORM = 1e-8


@jax.custom_jvp
def straight_through(value: Array, source: Array) -> Array:
    """`value`, with the gradient that `source` would have."""
    return value


@straight_through.defjvp
def _(primals: tuple[Array, Array], tangents: tuple[Array, Array]) -> tuple[Array, Array]:
    return primals[0], tangents[1]


def gate(scores: Array, continuous: bool = False) -> Array:
    """1[scores > 0], or max(scores, 0) if continuous, with the identity as its gradient.

    The paper's Equation 1 has ≥. Its code has >, so that a ternary zero is off.
    """
    gates = jnp.where(scores > 0, scores if continuous else 1.0, 0.0)
    return straight_through(gates.astype(scores.dtype), scores)


def unit(scores: Array) -> Array:
    """One layer's scores at Frobenius norm 1. Under JAX, its gradient is the identity."""
    xp = scores.__array_namespace__()
    scaled = scores * (1 / xp.maximum(xp.sqrt(xp.sum(scores * scores)), _LEAST_NORM))
    return scaled if xp is np else straight_through(scaled, scores)
