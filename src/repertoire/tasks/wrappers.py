"""What Gymnasium's own wrappers mean for training and scoring."""

from collections.abc import Iterator
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import wrappers

from repertoire.core import names

Env = gym.Env[Any, Any]

_KEEP_RETURNS = (
    gym.ObservationWrapper,
    wrappers.ClipAction,
    wrappers.FrameStackObservation,
    wrappers.OrderEnforcing,
    wrappers.PassiveEnvChecker,
    wrappers.RecordEpisodeStatistics,
    wrappers.RescaleAction,
    wrappers.TimeLimit,
)
"""These leave the best return as it was, but for a time limit, which is compared apart."""


def layers(env: Env) -> list[Env]:
    """The environment and then its wrappers, innermost first."""
    return [*layers(env.env), env] if isinstance(env, gym.Wrapper) else [env]


def adapt(env: Env) -> tuple[Env, list[str]]:
    """`env` without the wrappers that keep running statistics, and the names of those left out.

    Such statistics would start again in each copy, so a policy would be evaluated on other inputs
    than it was trained on, and scored in other units.
    """
    kept, *outer = layers(env)
    left_out: list[Env] = []
    for layer in outer:
        assert isinstance(layer, gym.Wrapper)
        if _normalises(layer) or any(_clips_output(layer, gone) for gone in left_out):
            left_out.append(layer)
            continue
        layer.env, kept = kept, layer
        if isinstance(layer, wrappers.ClipAction):
            # It declares no bounds, but a policy needs them, and they are the ones it clips to.
            layer.action_space = layer.env.action_space
    return kept, [type(layer).__name__ for layer in left_out]


def _normalises(layer: Env) -> bool:
    if isinstance(layer, wrappers.NormalizeObservation):
        return layer.update_running_mean
    return isinstance(layer, wrappers.NormalizeReward)


def _clips_output(layer: Env, normaliser: Env) -> bool:
    """Whether `layer` clips what `normaliser` gave. Its limits would be wrong for raw values."""
    one: Any
    transform: Any
    match layer, normaliser:
        case wrappers.TransformReward(func=transform), wrappers.NormalizeReward():
            one = 1.0
        case wrappers.TransformObservation(func=transform), wrappers.NormalizeObservation():
            if not isinstance(space := layer.env.observation_space, gym.spaces.Box):
                return False
            one = np.ones(space.shape, space.dtype)
        case _:
            return False
    small, large = one / 8, one * 1e9
    return np.array_equal(transform(small), small) and not np.array_equal(transform(large), large)


def changes_to_returns(env: Env) -> Iterator[str]:
    """How `env` differs from the registration that its `reward_threshold` was set for."""
    made = env.unwrapped.spec
    if made is None or (registered := gym.registry.get(made.id)) is None:
        return
    for key, value in made.kwargs.items():
        given, usual = [value], [registered.kwargs[key]] if key in registered.kwargs else []
        if key != "render_mode" and names.describe(given) != names.describe(usual):
            yield f"the argument {key}"
    outer = layers(env)[1:]
    limits = (w._max_episode_steps for w in outer if isinstance(w, wrappers.TimeLimit))
    if (limit := min(limits, default=None)) != registered.max_episode_steps:
        yield f"a TimeLimit of {limit} steps" if limit else "the lack of a TimeLimit"
    own = {spec.name for spec in registered.additional_wrappers}
    for layer in outer:
        if not isinstance(layer, _KEEP_RETURNS) and type(layer).__name__ not in own:
            yield f"the wrapper {type(layer).__name__}"
