"""Reading the observations and steps that a user's own loop hands over."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from repertoire.core.errors import InputError
from repertoire.tasks.actions import ActionLayout
from repertoire.tasks.observations import ObservationLayout
from repertoire.tasks.stepping import Step, reward_of, success_of, with_mask


def features_for_acting(
    layout: ObservationLayout,
    actions: ActionLayout,
    reached: np.ndarray | None,
    observation: Any,
    mask: Any,
) -> np.ndarray:
    """The features to act on. If they are those that the last step `reached`, its episode goes on.

    They then keep its earlier frames, and its mask unless another is given.
    """
    try:
        features = layout.follow(None, observation)
    except InputError as error:
        raise InputError(f"The observation does not fit its space: {error}.") from None
    latest = slice(layout.size - layout.size // layout.frames, layout.size)
    if reached is not None and np.array_equal(features[latest], reached[latest]):
        features = reached
    try:
        return features if mask is None else with_mask(features[: layout.size], actions, mask)
    except InputError as error:
        raise InputError(f"Cannot use this mask: {error}.") from None


def checked_step(
    layout: ObservationLayout,
    actions: ActionLayout,
    before: np.ndarray,
    observation: Any,
    reward: Any,
    terminated: Any,
    truncated: Any,
    info: Mapping[str, Any] | None,
) -> Step:
    """The step from the features `before`, or an `InputError`."""
    try:
        paid, features, info = reward_of(reward), layout.follow(before, observation), info or {}
        ends = bool(terminated), bool(truncated)
        if actions.discrete and "action_mask" in info:
            features = with_mask(features, actions, info["action_mask"], is_last=any(ends))
        return Step(features, paid, *ends, success_of(info))
    except (ValueError, TypeError, AttributeError) as error:
        raise InputError(
            f"Cannot take this step in: {error}. The order is reward, next_observation, "
            "terminated, truncated, info."
        ) from None
