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
    python, numpy = get_state()
    bits = np.random.get_bit_generator()  # type: ignore[attr-defined]
    seed_both(seed)
    try:
        yield
    finally:
        random.setstate(python)
        np.random.set_bit_generator(bits)  # type: ignore[attr-defined]
        np.random.set_state(numpy)


class Streams:
    """One environment's own streams. Within the block, the global generators draw from them."""

    def __init__(self) -> None:
        self._python, self._bits = random.getstate(), np.random.MT19937(0)

    def __enter__(self) -> None:
        random.setstate(self._python)
        # Copying NumPy's state in and out would cost more than a cheap environment's step.
        np.random.set_bit_generator(self._bits)  # type: ignore[attr-defined]

    def __exit__(self, *_: object) -> None:
        self._python = random.getstate()
