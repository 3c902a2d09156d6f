"""How `fast-sac` acts in training, and whether a task's rewards say where to go."""

from dataclasses import dataclass, field

import numpy as np

from repertoire.core.records import ADDED
from repertoire.learners.behaviour import Behaviour
from repertoire.networks.distributions import bounded_log_std
from repertoire.tasks.holding import RELEASED, Hold
from repertoire.tasks.lanes import Experience

_ROUNDING = 1e-2


@dataclass
class Exploring(Behaviour):
    """Samples from the policy, but for the lanes that act on the noise alone."""

    wandering: np.ndarray
    """(lanes, 1)"""
    hold: Hold = field(default=RELEASED, metadata=ADDED)
    episode_steps: int = field(default=0, metadata=ADDED)

    def cut_after(self) -> int:
        return self.episode_steps

    def act(self, step: int, inputs: np.ndarray, legal: np.ndarray | None) -> np.ndarray:
        steps = self.adapter.action_steps
        actions, self.hold = self.hold.next(steps, lambda: self._choose(step, inputs, legal))
        return actions

    def _choose(self, step: int, inputs: np.ndarray, legal: np.ndarray | None) -> np.ndarray:
        outputs, noise = self.outputs(inputs), self.noise[step]
        if self.adapter.actions.discrete:
            logits = np.where(self.wandering, 0, outputs["policy"])
            return self.adapter.greedy(logits + noise.reshape(logits.shape), legal)
        spread = np.exp(bounded_log_std(outputs["log_std"], "smooth"))
        sampled = np.tanh(outputs["policy"] + spread * noise)
        return np.where(self.wandering, np.sign(noise), sampled) * self.adapter.allowed


def held(draws: np.ndarray, steps: int) -> np.ndarray:
    """Each kept draw stands in for those that follow it, for `steps` rows."""
    return draws[::steps].repeat(steps, axis=0)[: len(draws)]


def telling_steps(steps: Experience) -> int:
    """How many steps paid, put an end to costs, or cost what their actions alone do not explain."""
    rewards, actions = steps.rewards.ravel(), np.concatenate(steps.actions).astype(float)
    effort = np.column_stack([np.ones(len(rewards)), actions, actions**2, np.abs(actions)])
    # A rare payment or penalty at an episode's end would spoil the fit for every step.
    usual = ~steps.terminated.ravel() & (rewards < 0)
    fitted = effort[usual] @ np.linalg.lstsq(effort[usual], rewards[usual])[0]
    is_shaped = np.sum(np.abs(fitted / rewards[usual] - 1) > _ROUNDING) > len(rewards) / 2
    escapes = steps.terminated.ravel() & (np.median(rewards) < 0) & (rewards >= np.median(rewards))
    return int(((rewards > 0) | escapes | is_shaped).sum())
