"""Refusing a run that this machine, or a task's simulator, has no room for."""

import itertools
import os
import resource
from collections.abc import Sequence
from pathlib import Path

from repertoire.agent.design import Design
from repertoire.core.cgroups import cgroup_values
from repertoire.core.errors import InputError
from repertoire.learners.fast_sac.settings import FastSACSettings
from repertoire.learners.settings import PPOSettings, SACSettings
from repertoire.networks.convolution import encoded_size
from repertoire.tasks.hosting import MAX_PROCESSES
from repertoire.tasks.profile import CheckedTask
from repertoire.tasks.protocol import RunSettings

_FLOAT = 4


def require_copies(tasks: Sequence[CheckedTask], copies: int) -> None:
    """Each task must allow as many copies as the learner steps at once."""
    for task in (each.task for each in tasks):
        traits = task.traits
        # A limit on open copies may hold only within a process, which the user can know.
        apart = task.workers >= copies and not traits.shares_state
        if traits.single and copies > 1 and not apart:
            other = f", or workers={copies} if each process may have one"
            raise InputError(
                f"Task {task.name!r} can have only one copy open, as {traits.single}. Set "
                f"learner.environments=1{'' if traits.shares_state else other}."
            )
        if traits.shares_state and copies > MAX_PROCESSES:
            raise InputError(
                f"Task {task.name!r} needs a process for each copy, because they share state. Set "
                f"learner.environments to {MAX_PROCESSES} or fewer."
            )


def require_one_stream(tasks: Sequence[CheckedTask], settings: RunSettings) -> None:
    """With hidden boundaries, nothing but the steps themselves may tell the tasks apart."""
    first = tasks[0].adapter
    for each in tasks:
        if not first.matches(each.adapter):
            raise InputError(
                "With boundaries=hidden all tasks need the same spaces, and "
                f"{each.task.name!r} has {each.survey.spaces}, not {tasks[0].survey.spaces}."
            )
        if each.task.is_taught:
            raise InputError(f"With boundaries=hidden, {each.task.name!r} cannot be taught.")
    for key in "until", "training_episode_steps", "sample_actions":
        if getattr(settings, key):
            raise InputError(f"{key} cannot be set with boundaries=hidden.")


def require_memory(tasks: Sequence[CheckedTask], design: Design) -> None:
    needs, limit = memory_needs(tasks, design), memory_limit()
    if (total := sum(needs.values())) > limit:
        setting = max(needs, key=needs.__getitem__)
        raise InputError(
            f"A run needs about {total / 1e9:,.1f} GB of memory, and this machine allows "
            f"{limit / 1e9:,.1f} GB. With {tasks[0].adapter.observations.size:,} features in an "
            f"observation, {needs[setting] / 1e9:,.1f} GB of that is set by {setting}. Lower it, "
            "or shrink the observations with a wrapper."
        )


def memory_needs(tasks: Sequence[CheckedTask], design: Design) -> dict[str, int]:
    """The learner's largest arrays at their peak, in bytes, by the setting that sizes them."""
    sizes, learner = tasks[0].adapter.sizes, design.learner_settings
    first = encoded_size(sizes.encoder, sizes.inputs) if sizes.encoder else sizes.inputs
    widths = itertools.pairwise((first, *learner.hidden, sizes.outputs))
    # Weights, gradients and the optimiser's two moments.
    network = 4 * _FLOAT * sum(a * b for a, b in widths)
    # An observation and the next, and the action.
    row = _FLOAT * (2 * sizes.inputs + sizes.entries)
    if isinstance(learner, PPOSettings):
        # As collected, as scaled, and as handed to JAX.
        rollout = 3 * row * learner.iteration_steps
        return {"learner.hidden": network, "learner.rollout × learner.environments": rollout}
    if not isinstance(learner, SACSettings | FastSACSettings):
        return {"learner.hidden": network}
    steps = sorted((each.task.steps or 0 for each in tasks), reverse=True)
    at_once = len(design.schedule.active(len(tasks) - 1))
    rows = min(learner.buffer, sum(steps[:at_once]))
    return {
        "learner.hidden": 3 * network,
        # Growing it and loading it both hold one of its two large columns twice.
        "learner.buffer": 3 * row * rows // 2,
        "learner.batch × learner.block_updates": 3 * row * learner.batch * learner.block_updates,
    }


def memory_limit(root: Path = Path("/")) -> int:
    """The least of the machine's memory, its control groups' limits and `ulimit -v`, in bytes."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    limits.append(resource.getrlimit(resource.RLIMIT_AS)[0])
    for words in cgroup_values(root, "memory.max", "memory.limit_in_bytes"):
        limits += map(int, filter(str.isdecimal, words))
    return min(limit for limit in limits if limit != resource.RLIM_INFINITY)
