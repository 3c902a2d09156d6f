"""From rewards to what PPO trains on. Arrays are (steps, lanes)."""

from dataclasses import dataclass

import jax
import numpy as np

from repertoire.core.records import Record
from repertoire.networks.mlp import Array


def temporal_differences(
    rewards: Array, values: Array, next_values: Array, terminal: Array, discount: float
) -> Array:
    return rewards + discount * next_values * ~terminal - values


def accumulate(differences: Array, ended: Array, decay: float) -> Array:
    """Each step's sum of the decayed differences from it to the end of its episode or rollout.

    With decay γλ this is the generalised advantage. With γ it is the bootstrapped discounted
    return less the value, since the values between cancel.
    """

    def step(later: Array, row: tuple[Array, Array]) -> tuple[Array, Array]:
        total = row[0] + decay * later * ~row[1]
        return total, total

    return jax.lax.scan(step, 0 * differences[0], (differences, ended), reverse=True)[1]


@dataclass
class RewardScale(Record):
    """Keeps values near 1, within a masked network's limited range."""

    returns: np.ndarray
    """Each lane's discounted sum of past rewards."""
    sum_of_squares: float = 0.0
    count: int = 0

    def __call__(self, rewards: np.ndarray, ended: np.ndarray, discount: float) -> np.ndarray:
        for paid, over in zip(rewards, ended, strict=True):
            self.returns = discount * self.returns + paid
            self.sum_of_squares += float(self.returns @ self.returns)
            self.returns[over] = 0
        self.count += rewards.size
        # The root mean square, not the deviation, which is near zero where rewards are constant.
        scale = np.sqrt(self.sum_of_squares / self.count) or 1.0
        return np.clip(rewards / scale, -10, 10)
