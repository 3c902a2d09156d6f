"""A stored policy, acting with NumPy alone."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from repertoire.core.errors import InputError
from repertoire.networks.mlp import AbstractStored
from repertoire.tasks.adapter import Adapter
from repertoire.tasks.holding import RELEASED, Hold
from repertoire.tasks.stepping import with_mask


class Policy:
    """A function from the environment's observation to an action in the environment's units."""

    def __init__(
        self,
        stored: AbstractStored,
        adapter: Adapter,
        squashed: bool,
        sampled: bool = False,
        seed: int | None = None,
    ) -> None:
        if sampled and not adapter.actions.discrete:
            raise InputError("Only discrete actions can be sampled, and these are continuous.")
        self.network, self.adapter = stored.network().function(), adapter
        self.squashed = squashed
        """Whether the action is the tanh of the network's output."""
        self.sampled = sampled
        """Whether it draws its actions. If not, it takes the likeliest."""
        self._rngs = [np.random.default_rng(seed)] if sampled else []
        self._features: np.ndarray | None = None
        self._hold = RELEASED

    @property
    def action_steps(self) -> int:
        """For how many calls it repeats each action."""
        return self.adapter.action_steps

    def __call__(self, observation: Any, mask: Any = None) -> Any:
        """The action for one observation. With a `mask`, it is one of those that are marked."""
        adapter = self.adapter
        features = adapter.observations.follow(self._features, observation)
        masked = features if mask is None else with_mask(features, adapter.actions, mask)
        self._features = features
        return adapter.actions.decode(self.act(masked[None])[0])

    def reset(self) -> None:
        """Forget earlier frames and any held action. Call it as each episode starts."""
        self._features, self._hold = None, RELEASED

    def batch(self, observations: Any, masks: Any = None) -> np.ndarray:
        """An array of actions, for a list of observations or a vector environment's batch.

        It keeps no history: if the task has `frames`, each item is so many, the oldest first,
        and the caller repeats the actions for `action_steps`.
        """
        layout, actions = self.adapter.observations, self.adapter.actions
        if layout.frames == 1:
            features = layout.encode_batch(observations).reshape(-1, layout.size)
        else:
            stacks = [layout.encode_batch(each) for each in observations]
            if any(len(stack) != layout.frames for stack in stacks):
                raise InputError(f"Each item of the batch should be {layout.frames} observations.")
            features = np.reshape(stacks, (-1, layout.size))
        if masks is not None and len(masks) != len(features):
            raise InputError(f"There are {len(masks)} masks for {len(features)} observations.")
        if not len(features):
            return np.zeros((0, *actions.shape), actions.dtype)
        if masks is not None:
            pairs = zip(features, masks, strict=True)
            features = np.array([with_mask(row, actions, mask) for row, mask in pairs])
        return actions.decode_batch(self.choose(features))

    def start(self, seeds: Sequence[int]) -> None:
        """Begin an episode in each row. Its seed fixes what is sampled there."""
        self._hold = RELEASED
        if self.sampled:
            self._rngs = [np.random.default_rng([seed, 1]) for seed in seeds]

    def act(self, features: np.ndarray, rewards: np.ndarray | None = None) -> np.ndarray:
        actions, self._hold = self.act_after(self._hold, features)
        return actions

    def act_after(self, hold: Hold, features: np.ndarray) -> tuple[np.ndarray, Hold]:
        """As `act`, for a caller that keeps the held actions itself, in order to save them."""
        return hold.next(self.action_steps, lambda: self.choose(features))

    def choose(self, features: np.ndarray) -> np.ndarray:
        """New network actions for each row, whatever is being held."""
        adapter = self.adapter
        outputs = self.network(adapter.inputs(features))["policy"]
        if self.sampled:
            rngs = (self._rngs[row % len(self._rngs)] for row in range(len(outputs)))
            outputs = outputs + np.array([rng.gumbel(size=outputs.shape[1]) for rng in rngs])
        if self.squashed and not adapter.actions.discrete:
            outputs = np.tanh(outputs)
        return adapter.greedy(outputs, adapter.legal(features))
