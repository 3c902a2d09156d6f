"""How PPO acts, and what its network estimated while it did."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from repertoire.core.records import Record
from repertoire.learners.behaviour import Behaviour, Tabulated
from repertoire.learners.model import Prepared, take
from repertoire.networks.distributions import sampler
from repertoire.tasks.lanes import Experience


@dataclass
class Sampling(Behaviour):
    """Samples from the policy, and keeps the network's outputs to train on."""

    log_std: np.ndarray
    acted: list[dict[str, np.ndarray]] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._sample = sampler(self.log_std, self.adapter.allowed, self.noise)

    def act(self, step: int, inputs: np.ndarray, legal: np.ndarray | None) -> np.ndarray:
        outputs = self.outputs(inputs)
        # An action that was never taken is overwritten.
        self.acted[step:] = [outputs]
        if legal is not None:
            is_legal = legal.reshape(len(legal), -1)
            return self._sample(step, np.where(is_legal, outputs["policy"], -np.inf))
        return self._sample(step, outputs["policy"])


class Estimates(NamedTuple):
    inputs: Prepared
    """(steps × lanes, …)"""
    policy: np.ndarray
    """Logits or means, (steps × lanes, outputs)."""
    values: np.ndarray
    """(steps, lanes)"""
    next_values: np.ndarray


def estimates(behaviour: Sampling, experience: Experience, table: Tabulated | None) -> Estimates:
    if table:
        rows, values = table.seen.ravel(), table.outputs["value"][:, 0]
        policy = table.outputs["policy"][rows]
        return Estimates(
            take(table.inputs, rows), policy, values[table.seen], values[table.seen_next]
        )
    adapter = behaviour.adapter
    policy = np.concatenate([outputs["policy"] for outputs in behaviour.acted])
    values = np.stack([outputs["value"][:, 0] for outputs in behaviour.acted])
    # A step's next value is the next step's, unless the episode or the rollout ends there.
    next_values, unseen = np.roll(values, -1, axis=0), experience.ended
    unseen[-1] = True
    following = adapter.inputs(experience.next_features[unseen])
    next_values[unseen] = behaviour.outputs(following)["value"][:, 0]
    inputs = adapter.inputs(experience.features.reshape(values.size, -1))
    return Estimates(behaviour.actor.prepare(inputs), policy, values, next_values)


@dataclass
class Quiet(Record):
    """Notices a sparse task in which nothing is happening, where sticky noise explores better."""

    uneventful: int = 0
    """Rollouts in a row in which the reward never changed and no episode terminated."""
    sparse: bool = False
    """Whether the task began with `patience` such rollouts. A solved task is uneventful too."""

    def observe(self, experience: Experience, rollouts: int, patience: int) -> None:
        """Take note of the latest of the task's `rollouts`."""
        eventful = experience.terminated.any() or np.ptp(experience.rewards) > 0
        self.uneventful = 0 if eventful else self.uneventful + 1
        self.sparse |= self.uneventful == rollouts >= patience

    def has_lasted(self, patience: int) -> bool:
        return self.sparse and self.uneventful >= patience
