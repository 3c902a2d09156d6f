"""Recorded episodes, from an `.npz` file or a local Minari data set."""

import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from repertoire.core.errors import InputError, require_extra
from repertoire.tasks.adapter import Adapter
from repertoire.tasks.lanes import Experience
from repertoire.tasks.observations import field_name, nested

MAX_STEPS = 1_000_000
_ENDS = ("terminations", "terminated", "terminals"), ("truncations", "truncated", "timeouts")
"""The arrays that mark the ends of episodes, as Minari, Gymnasium and D4RL name them."""
_UNCLEAR_ENDS = "dones", "done", "episode_starts"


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
    arrays, fields = _arrays(path), adapter.observations.fields
    keys = {field_name(f.path).replace("observation", "observations", 1): f for f in fields}
    if missing := [key for key in (*keys, "actions") if key not in arrays]:
        raise InputError(f"{path} has no array {missing[0]!r}. It has: {', '.join(arrays)}")
    count = len(np.atleast_1d(arrays["actions"]))
    rewards = arrays.get("rewards")
    marks = [next((key for key in names if key in arrays), "") for names in _ENDS]
    for key in (key for key in (*keys, "actions", "rewards", *marks) if key in arrays):
        if arrays[key].shape[:1] != (count,):
            raise InputError(f"{key} has shape {arrays[key].shape}, but there are {count} actions")
        if arrays[key].dtype.kind not in "biuf":
            raise InputError(f"{key} should hold numbers, not {arrays[key].dtype}")
        if key in ("rewards", *marks) and arrays[key].size != count:
            raise InputError(f"{key} should hold one number for each action")
    needs_ends = rewards is not None or adapter.observations.frames > 1
    if needs_ends and not any(marks) and (unclear := arrays.keys() & _UNCLEAR_ENDS):
        raise InputError(
            f"{path} marks episodes with {min(unclear)!r}, which does not tell a termination from "
            "a time limit. Save `terminations` and `truncations`"
        )
    terminated, truncated = (arrays.get(key, np.zeros(count)).ravel() > 0 for key in marks)
    for rows in np.split(np.arange(count), np.flatnonzero((terminated | truncated)[:-1]) + 1):
        if len(rows):
            observations = nested([(field.path, arrays[key][rows]) for key, field in keys.items()])
            paid = None if rewards is None else rewards[rows].ravel()
            yield Recorded(observations, arrays["actions"][rows], paid, terminated[rows[-1]])


def _arrays(path: Path) -> dict[str, np.ndarray]:
    if not zipfile.is_zipfile(path):
        raise InputError(f"{path} is not an .npz file" if path.exists() else f"there is no {path}")
    try:
        with np.load(path) as file:
            # Any other member of an archive comes as bytes.
            return {key: found for key, found in file.items() if isinstance(found, np.ndarray)}
    except (ValueError, zipfile.BadZipFile, zlib.error) as error:
        if "pickle" in str(error):
            raise InputError(f"{path} holds Python objects, which are never unpickled") from None
        raise InputError(f"{path} is damaged: {error}") from None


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
