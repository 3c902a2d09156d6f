"""Fitting tasks' spaces to the network sizes that a library's tasks share."""

from collections.abc import Sequence
from typing import NamedTuple

from repertoire.core.errors import InputError
from repertoire.library.library import Library
from repertoire.tasks.actions import ActionLayout
from repertoire.tasks.adapter import Sizes
from repertoire.tasks.observations import ObservationLayout
from repertoire.tasks.protocol import MAX_OUTPUTS, Reserve


class Spaces(NamedTuple):
    observations: ObservationLayout
    actions: ActionLayout

    @property
    def needs(self) -> Sizes:
        choices = int(self.actions.choices.max()) if self.actions.discrete else 0
        return Sizes(self.observations.size, self.actions.entries, choices)


def sizes_for(tasks: Sequence[Spaces], room: Reserve, *, constant: bool) -> Sizes:
    """The least sizes that hold every task, and the `room` that is reserved for later ones."""
    needs, discrete = [task.needs for task in tasks], tasks[0].actions.discrete
    sizes = Sizes(
        features=max(room.observations, *(need.features for need in needs)),
        entries=max(room.action_entries if discrete else room.actions, *(n.entries for n in needs)),
        choices=max(room.actions, *(need.choices for need in needs)) if discrete else 0,
        constant=constant,
    )
    if not 1 <= sizes.outputs <= MAX_OUTPUTS:
        raise InputError(f"Actions need {sizes.outputs:,} outputs; the limit is {MAX_OUTPUTS:,}.")
    return sizes


def require_room(subject: str, described: str, spaces: Spaces, library: Library) -> None:
    """Refuse `spaces` that do not fit. The message calls their owner `subject`."""
    need, room = spaces.needs, library.manifest.sizes
    if bool(need.choices) != bool(room.choices):
        kind = "discrete" if room.choices else "continuous"
        raise InputError(f"{subject} has {described}, but {library.name} is {kind}.")
    limits = {
        "observations": (need.features, room.features),
        "action_entries" if room.choices else "actions": (need.entries, room.entries),
    } | ({"actions": (need.choices, room.choices)} if room.choices else {})
    for key, (needed, available) in limits.items():
        if needed > available:
            raise InputError(
                f"{subject} does not fit {library.name}: it needs {key} of size {needed}, "
                f"and the library has {available}. A new library can set reserve.{key}={needed}."
            )
