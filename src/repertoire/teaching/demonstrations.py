"""Recorded episodes, from an `.npz` file or a local Minari data set."""

import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from repertoire.core.errors import InputError, require_extra
from repertoire.tasks.adapter import Adapter
from repertoire.tasks.lanes import Experience
from repertoire.tasks.observations import field_name, nested

MAX_STEPS = 1_000_000


class Recorded(NamedTuple):
    """One episode."""

    observations: Any
    """An array, or a mapping or tuple of them. It may have one row more than there are actions."""
    actions: np.ndarray
    rewards: np.ndarray | None
    terminated: bool


class Demonstrations(NamedTuple):
    features: np.ndarray
    actions: np.ndarray
    experience: Experience | None
    """The same steps in one lane, if their rewards were recorded."""


def read_demonstrations(source: str | Path, adapter: Adapter) -> Demonstrations:
    is_file = Path(source).suffix.lower() == ".npz" or Path(source).is_file()
    features, actions, steps, count = [], [], [], 0
    for episode in _from_npz(Path(source), adapter) if is_file else _from_minari(source):
        if (count := count + len(episode.actions)) > MAX_STEPS:
            raise InputError(f"there are more than {MAX_STEPS:,} steps")
        seen = adapter.kept(_features(episode.observations, adapter))
        taken = adapter.pad_actions(adapter.actions.from_environment(episode.actions))
        features.append(seen[: len(taken)])
        actions.append(taken)
        if episode.rewards is not None and (len(seen) > 1 or episode.terminated):
            steps.append(_experience(seen, taken, episode.rewards, episode.terminated))
    if not count:
        raise InputError("there are no steps")
    experience = Experience.join(steps) if steps else None
    return Demonstrations(np.concatenate(features), np.concatenate(actions), experience)


def _features(observations: Any, adapter: Adapter) -> np.ndarray:
    layout = adapter.observations
    frames = layout.encode_batch(observations)
    lags = np.arange(len(frames))[:, None] + np.arange(1 - layout.frames, 1)
    return frames[np.maximum(lags, 0)].reshape(len(frames), -1)


def _experience(
    seen: np.ndarray, actions: np.ndarray, rewards: np.ndarray, terminated: bool
) -> Experience:
    if terminated and len(seen) == len(actions):
        # What follows a termination is never read.
        seen = np.concatenate([seen, seen[-1:]])
    count = len(seen) - 1
    if rewards.shape != (len(actions),) or not np.isfinite(rewards).all():
        raise InputError("the rewards should be one finite number for each action")
    last, rewards = np.arange(count) == count - 1, rewards[:count]
    ends = last & terminated, last & (not terminated)
    columns = seen[:-1], seen[1:], actions[:count], rewards, *ends, rewards.cumsum(), last & False
    return Experience(*(column[:, None] for column in columns))


def _from_npz(path: Path, adapter: Adapter) -> Iterator[Recorded]:
    if not zipfile.is_zipfile(path):
        raise InputError(f"{path} is not an .npz file" if path.exists() else f"there is no {path}")
    with np.load(path) as file:
        try:
            arrays = dict(file)
        except ValueError:
            raise InputError(f"{path} holds Python objects, which are never unpickled") from None
    fields = adapter.observations.fields
    keys = {field_name(f.path).replace("observation", "observations", 1): f for f in fields}
    optional = "rewards", "terminations", "truncations"
    if missing := [key for key in (*keys, "actions") if key not in arrays]:
        raise InputError(f"{path} has no array {missing[0]!r}. It has: {', '.join(arrays)}")
    count = len(np.atleast_1d(arrays["actions"]))
    for key in arrays.keys() & {*keys, "actions", *optional}:
        if arrays[key].shape[:1] != (count,):
            raise InputError(f"{key} has shape {arrays[key].shape}, but there are {count} actions")
    rewards = arrays.get("rewards")
    terminated, truncated = (arrays.get(key, np.zeros(count)).ravel() > 0 for key in optional[1:])
    for rows in np.split(np.arange(count), np.flatnonzero((terminated | truncated)[:-1]) + 1):
        if len(rows):
            observations = nested([(field.path, arrays[key][rows]) for key, field in keys.items()])
            paid = None if rewards is None else rewards[rows]
            yield Recorded(observations, arrays["actions"][rows], paid, terminated[rows[-1]])


def _from_minari(source: str | Path) -> Iterator[Recorded]:
    require_extra("minari", "minari")
    import minari

    data = Path(source) / "data"
    try:
        found = minari.MinariDataset(data) if data.is_dir() else minari.load_dataset(str(source))
    except (OSError, ValueError):
        raise InputError(f"{source} is neither an .npz file nor a local Minari data set") from None
    for each in found.iterate_episodes():
        yield Recorded(each.observations, each.actions, each.rewards, each.terminations[-1])
