"""Finding out how an environment behaves, by playing the same random episodes again."""

import contextlib
import dataclasses
import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from repertoire.core.errors import InputError
from repertoire.core.seeds import stream, training_seed
from repertoire.tasks.copies import AbstractCopies, LocalCopies
from repertoire.tasks.generators import seeded
from repertoire.tasks.remote import RemoteCopies
from repertoire.tasks.stepping import FAULTS, Step, Stepper, explain
from repertoire.tasks.task import Task
from repertoire.tasks.traits import Traits

COMPARED_STEPS = 128
_LONGEST_EPISODE = 200
"""Longer ones are cut, so that a trial sees several starts."""
_LEAD = 3
"""One copy keeps this many steps ahead of the other, or sharing a world might not show."""


def random_trial(
    copies: AbstractCopies, lane: int, spaces: Stepper, least: int, longest: int | None = None
) -> Iterator[Step]:
    """Whole episodes of at least `least` steps in all, counting each reset as one.

    The seeds and actions are the same every time. `spaces` is any copy of the task.
    """
    rng, count = stream(0, "survey"), 0
    while count < least:
        (features,) = copies.reset([lane], [training_seed(rng)])
        yield Step(features, 0.0, False, False, None)
        count += 1
        for _ in range(longest or _LONGEST_EPISODE):
            action = spaces.actions.sample(rng, features[spaces.observations.size :])
            (step,) = copies.step([lane], [action])
            features = step.features
            yield step
            count += 1
            if step.terminated or step.truncated:
                break


def probe(task: Task, copies: LocalCopies, trial: Sequence[Step]) -> Traits:
    """`copies` has one copy, which has just played `trial`. A sound task needs one more build."""
    spaces, known = copies.steppers[0], task.traits

    def again(held: AbstractCopies, lane: int) -> Iterator[bool]:
        """Whether each step is as it first was."""
        steps = random_trial(held, lane, spaces, COMPARED_STEPS)
        try:
            yield from map(_same, trial[:COMPARED_STEPS], steps)
        except FAULTS:
            yield False

    def together(held: AbstractCopies) -> tuple[bool, bool]:
        """Whether each of two copies repeats the trial while the other is stepped too."""
        first, second = again(held, 0), again(held, 1)
        lead = all(itertools.islice(first, _LEAD))
        pairs = list(itertools.zip_longest(first, second, fillvalue=True))
        return lead and all(pair[0] for pair in pairs), all(pair[1] for pair in pairs)

    single: str | None = None
    try:
        copies.add([0])
    except FAULTS as error:
        single = f"building a second failed ({explain(error).rstrip('.')})"
        used_repeats, new_repeats = all(again(copies, 0)), True
    else:
        if copies.steppers[0].env.unwrapped is copies.steppers[1].env.unwrapped:
            raise InputError("its function must build a new environment each time")
        used_repeats, new_repeats = together(copies)
        if used_repeats and new_repeats:
            return known

    copies.close()
    copies.add([0])
    if not all(again(copies, 0)):
        return dataclasses.replace(known, repeats=False, single=single)
    if single or used_repeats:
        carries = not used_repeats
    else:
        # It is used as much as the first was, this time with no other copy to take the blame.
        for _ in random_trial(copies, 0, spaces, len(trial)):
            pass
        carries = not all(again(copies, 0))
    shares = not new_repeats or not (used_repeats or carries)
    if shares:
        copies.close()
        with contextlib.closing(RemoteCopies(task.portable(), 2)) as apart:
            apart.add([0, 0])
            if not all(together(apart)):
                single = "copies disturb each other even from separate processes"
    return dataclasses.replace(known, carries_state=carries, shares_state=shares, single=single)


def disturbed_by(task: Task, other: Task) -> bool:
    """Whether building `other` changes an open copy of `task`, as setting a global gravity does."""
    copies = LocalCopies(task, own_streams=task.traits.draws_globally)
    with seeded(0), contextlib.closing(copies):
        try:
            copies.add([0])
            spaces = copies.steppers[0]
            before = list(
                itertools.islice(random_trial(copies, 0, spaces, COMPARED_STEPS), COMPARED_STEPS)
            )
            with contextlib.closing(other.make()):
                return not all(map(_same, before, random_trial(copies, 0, spaces, COMPARED_STEPS)))
        except FAULTS:
            # Each worked when it was alone.
            return True


def _same(one: Step, other: Step) -> bool:
    return one[1:5] == other[1:5] and np.array_equal(one.features, other.features)
