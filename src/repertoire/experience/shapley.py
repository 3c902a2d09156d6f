"""Shapley credit: how much each step of a trace adds to its score."""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np

from repertoire.experience import checks

Value: TypeAlias = Callable[[frozenset[int]], float]
"""The score of the steps at some positions."""


@dataclass(frozen=True)
class TraceStep:
    step_id: str
    kind: str
    payload: Any = None

    def __post_init__(self) -> None:
        checks.text("step_id", self.step_id)
        checks.text("kind", self.kind)


@dataclass(frozen=True)
class Trace:
    """Ordered steps with unique ids."""

    trace_id: str
    steps: Sequence[TraceStep]

    def __post_init__(self) -> None:
        checks.text("trace_id", self.trace_id)
        object.__setattr__(self, "steps", checks.instances("steps", self.steps, TraceStep))
        checks.unique("Step ids", (step.step_id for step in self.steps))


@dataclass(frozen=True)
class StepCredit:
    """A step's Shapley credit, and that as a share of the gain (0 if there is no gain)."""

    step: TraceStep
    credit: float
    share: float


@dataclass(frozen=True)
class Attribution:
    """Credits, highest first, which sum to `gain` = `full_score` − `empty_score`."""

    credits: tuple[StepCredit, ...]
    empty_score: float
    full_score: float
    gain: float
    method: Literal["exact", "sampled"]
    orderings: int


class ReplayLab:
    """Credits steps by replaying subsets of a trace through `evaluate`.

    `evaluate` maps a list of steps, in trace order and possibly empty, to a finite score, and must
    be deterministic. Traces of up to `exact_limit` steps use every ordering. Longer ones use
    `permutations` distinct orderings drawn from `seed`.
    """

    def __init__(
        self,
        evaluate: Callable[[list[TraceStep]], float],
        exact_limit: int = 7,
        permutations: int = 64,
        seed: int = 0,
    ) -> None:
        self.evaluate = checks.function("evaluate", evaluate)
        self.exact_limit = checks.whole("exact_limit", exact_limit, least=0)
        self.permutations = checks.whole("permutations", permutations, least=1)
        self.seed = checks.whole("seed", seed, least=0)

    def attribute(self, trace: Trace) -> Attribution:
        """Credit each step of `trace`, evaluating no subset twice."""
        steps = checks.instance("trace", trace, Trace).steps
        count = len(steps)

        @functools.cache
        def value(positions: frozenset[int]) -> float:
            score = self.evaluate([steps[position] for position in sorted(positions)])
            return checks.number("The score from evaluate", score)

        empty, full = value(frozenset()), value(frozenset(range(count)))
        gain = full - empty
        exact = count <= self.exact_limit or math.factorial(count) <= self.permutations
        if exact:
            amounts = [_exact_credit(value, position, count) for position in range(count)]
        else:
            orderings = _distinct_orderings(count, self.permutations, self.seed)
            amounts = [_sampled_credit(value, position, orderings) for position in range(count)]

        credits = [
            StepCredit(step, amount, amount / gain if gain else 0.0)
            for step, amount in zip(steps, amounts, strict=True)
        ]
        return Attribution(
            credits=tuple(sorted(credits, key=lambda each: (-each.credit, each.step.step_id))),
            empty_score=empty,
            full_score=full,
            gain=gain,
            method="exact" if exact else "sampled",
            orderings=math.factorial(count) if exact else self.permutations,
        )


def _rise(value: Value, position: int, predecessors: Sequence[int]) -> float:
    return value(frozenset((*predecessors, position))) - value(frozenset(predecessors))


def _exact_credit(value: Value, position: int, count: int) -> float:
    """The mean rise over all orderings, taking those with the same predecessors together."""
    others = [other for other in range(count) if other != position]
    # fsum ignores the order of its terms, so interchangeable steps tie exactly.
    return math.fsum(
        _rise(value, position, predecessors) / (count * math.comb(count - 1, size))
        for size in range(count)
        for predecessors in itertools.combinations(others, size)
    )


def _sampled_credit(value: Value, position: int, orderings: Sequence[tuple[int, ...]]) -> float:
    rises = (_rise(value, position, order[: order.index(position)]) for order in orderings)
    return math.fsum(rises) / len(orderings)


def _distinct_orderings(count: int, wanted: int, seed: int) -> list[tuple[int, ...]]:
    generator = np.random.default_rng(seed)
    orderings: set[tuple[int, ...]] = set()
    while len(orderings) < wanted:
        orderings.add(tuple(generator.permutation(count).tolist()))
    return sorted(orderings)
