"""The mathematics of the policy p = softmax(Wx).

`weights` has shape (actions, dim), `features` (rows, dim) and `rewards` (rows, actions).
"""

from collections.abc import Mapping, Sequence

import numpy as np

from repertoire.experience.checks import Array, no_overflow


@no_overflow()
def probabilities(weights: Array, features: Array) -> Array:
    """Shape (rows, actions), or (actions,) for one row of shape (dim,)."""
    logits = features @ weights.T
    odds = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return odds / odds.sum(axis=-1, keepdims=True)


@no_overflow()
def expected_reward(weights: Array, features: Array, rewards: Array) -> float:
    return float((probabilities(weights, features) * rewards).sum(axis=1).mean())


def best_action(rewards: Mapping[str, float]) -> str:
    """The action with the highest reward, the alphabetically last among equals."""
    return max(rewards, key=lambda action: (rewards[action], action))


@no_overflow()
def descend(
    weights: Array, features: Array, targets: Sequence[int], learning_rate: float, l2: float
) -> Array:
    """New weights after one SGD pass of cross-entropy towards each row's target action."""
    for row, target in zip(features, targets, strict=True):
        error = probabilities(weights, row)
        error[target] -= 1
        weights = weights - learning_rate * (np.outer(error, row) + l2 * weights)
    return weights


@no_overflow()
def drift(features: Array, others: Array) -> float:
    """The Euclidean distance between the means of two sets of rows."""
    return float(np.linalg.norm(features.mean(axis=0) - others.mean(axis=0)))
