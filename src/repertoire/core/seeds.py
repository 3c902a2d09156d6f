"""Independent random streams, each fixed by the run's seed and a purpose."""

import hashlib
import json

import numpy as np


def stream(seed: int, *purpose: str | int) -> np.random.Generator:
    digest = hashlib.sha256(json.dumps([seed, *purpose]).encode()).digest()
    return np.random.default_rng(int.from_bytes(digest))


def child(rng: np.random.Generator) -> np.random.Generator:
    """Unlike `Generator.spawn`, this depends only on the state that a checkpoint keeps."""
    return np.random.default_rng(rng.integers(2**63))


# Training resets from even seeds and evaluation from odd ones, so they never share an episode.
def training_seed(rng: np.random.Generator) -> int:
    return 2 * int(rng.integers(2**30))


def evaluation_seeds(seed: int, task: str, episodes: int) -> list[int]:
    return [training_seed(stream(seed, "evaluation", task, e)) + 1 for e in range(episodes)]
