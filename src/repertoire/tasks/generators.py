"""The global random generators of Python and NumPy, which many environments draw from."""

# ruff: noqa: NPY002

import contextlib
import random
from collections.abc import Iterator
from typing import Any

import numpy as np

State = tuple[Any, Any]


def get_state() -> State:
    return random.getstate(), np.random.get_state(legacy=False)


def set_state(state: State) -> None:
    random.setstate(state[0])
    np.random.set_state(state[1])


def seed_both(seed: int) -> None:
    # Both are Mersenne twisters, and Python's seeding keeps its stream apart from NumPy's.
    random.seed(seed)
    np.random.seed(seed % 2**32)


def drawn_since(state: State) -> bool:
    python, numpy = get_state()
    ours, theirs = numpy["state"], state[1]["state"]
    return python != state[0] or not all(np.array_equal(ours[key], theirs[key]) for key in ours)


@contextlib.contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed both generators, and give the caller's states back afterwards."""
    callers = get_state()
    seed_both(seed)
    try:
        yield
    finally:
        set_state(callers)
