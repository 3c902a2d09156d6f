"""What each preset changes in a learner's settings."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from repertoire.library.fitting import Spaces
from repertoire.tasks.adapter import Adapter

PRESETS = ("tuned", "paper", "auto")

_PAPER = {
    # The paper's Table 5 says eight epochs. Its code runs one, and so matches its scores better.
    "epochs": 1,
    "minibatch": 8,
    "optimiser": "rmsprop",
    "learning_rate": 1.5e-4,
    "anneal": False,
    "gae_lambda": 0.99,
    "value_target": "return",
    "advantage_epsilon": 1e-8,
    "clip": 0.1,
    "stickiness": 0,
    "scale_rewards": False,
}
PPO_PRESETS: dict[str, dict[str, Any]] = {
    "tuned": {**_PAPER, "epochs": 4, "minibatch": 64, "learning_rate": 6e-4},
    "paper": _PAPER,
    "auto": {
        "hidden": [128, 128],
        "environments": 8,
        "rollout": 64,
        "minibatch": 128,
        "learning_rate": 1e-3,
        "scale_bonus": True,
    },
}
AUTO_ON_IMAGES: dict[str, Any] = {
    # An update is dear beside a step, so there are fewer updates and each goes further.
    "environments": 16,
    "rollout": 32,
    "epochs": 2,
    "learning_rate": 3e-3,
    "gae_lambda": 0.9,
    "advantage_epsilon": 0.01,
    "entropy_weight": 0.03,
}
_STAND_INS = {"discount": "survival_discount", "target_smoothing": "endless_smoothing"}
"""Each takes another setting's place at times, so `auto` leaves it off if that one was chosen."""


def preset_settings(preset: str, learner: str, *, on_benchmark: bool) -> dict[str, Any]:
    """`tuned` was chosen on the paper's PPO benchmarks, and is for those. `auto` keeps it there."""
    if learner != "ppo" or (preset == "tuned" and not on_benchmark):
        return {}
    return PPO_PRESETS["tuned" if preset == "auto" and on_benchmark else preset]


def auto_fast_sac(*, discrete: bool, taught: bool, fixed: Mapping[str, Any]) -> dict[str, Any]:
    """What `auto` changes in `fast-sac`, beside the settings that a user or library has `fixed`."""
    has_atoms = bool(fixed.get("atoms", not discrete))
    settings: dict[str, Any] = {"inherited_pace": 0.3}
    if has_atoms:
        settings |= {"atoms": 64, "target_smoothing": 0.1, "averaging": 4}
    if taught:
        # The rest are for learning from nothing.
        return settings
    settings |= {"policy_gain": 3, "recent_share": 0.5}
    if has_atoms:
        settings |= {"noise_steps": 3, "short_episode_steps": 200, "survival_discount": 0.995}
    else:
        # With discrete actions a cautious expectile did harm.
        settings |= {"endless_smoothing": 0.08, "expectile": 0.5 if discrete else 0.35}
    overruling = {stand_in for name, stand_in in _STAND_INS.items() if name in fixed}
    return {name: value for name, value in settings.items() if name not in overruling}


def suits_off_policy(spaces: Spaces | Adapter) -> bool:
    """Whether `auto` takes `fast-sac`: for physical quantities, and not for grids or pictures."""
    fields = spaces.observations.fields
    measured = all(len(f.shape) < 2 and np.issubdtype(f.dtype, np.floating) for f in fields)
    return not spaces.picture and (measured or not spaces.actions.discrete)
