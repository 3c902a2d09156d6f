"""Fitting tasks' spaces to the network sizes that a library's tasks share."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

from repertoire.core.errors import InputError
from repertoire.library.library import Library
from repertoire.tasks.actions import ActionLayout
from repertoire.tasks.adapter import Sizes
from repertoire.tasks.images import Encoder, Picture, encoder_for
from repertoire.tasks.observations import ObservationLayout, require_few_features
from repertoire.tasks.protocol import MAX_OUTPUTS, RunSettings


class Spaces(NamedTuple):
    observations: ObservationLayout
    actions: ActionLayout
    picture: Picture | None = None
    """The image among the observation's fields, if an encoder is to read it."""

    @property
    def needs(self) -> Sizes:
        layout, picture = self.observations, self.picture
        choices = int(self.actions.choices.max()) if self.actions.discrete else 0
        features = picture.other_features(layout) if picture else layout.size
        return Sizes(features, self.actions.entries, choices)


def sizes_for(tasks: Sequence[Spaces], settings: RunSettings) -> Sizes:
    """The least sizes that hold every task, and the room that is reserved for later ones."""
    needs, discrete = [task.needs for task in tasks], tasks[0].actions.discrete
    room = settings.reserve
    sizes = Sizes(
        features=max(room.observations, *(need.features for need in needs)),
        entries=max(room.action_entries if discrete else room.actions, *(n.entries for n in needs)),
        choices=max(room.actions, *(need.choices for need in needs)) if discrete else 0,
        constant=settings.constant_input,
        encoder=_encoder(tasks, settings),
    )
    require_few_features(sizes.features)
    if not 1 <= sizes.outputs <= MAX_OUTPUTS:
        raise InputError(f"Actions need {sizes.outputs:,} outputs; the limit is {MAX_OUTPUTS:,}.")
    return sizes


def _encoder(tasks: Sequence[Spaces], settings: RunSettings) -> Encoder | None:
    layers = None if isinstance(settings.encoder, str) else settings.encoder
    images = [(task.picture, task.observations) for task in tasks if task.picture]
    if not images:
        if layers:
            raise InputError("The setting `encoder` needs an image in every task's observation.")
        return None
    encoder = encoder_for(images, layers)
    return dataclasses.replace(encoder, channels=max(encoder.channels, settings.reserve.channels))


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
    if encoder := room.encoder:
        own = spaces.picture and encoder_for([(spaces.picture, spaces.observations)], None)
        fits = own and (own.height, own.width) == (encoder.height, encoder.width)
        if not (own and fits and own.compact >= encoder.compact):
            kind = "an 8-bit image, and nothing else," if encoder.compact else "an image"
            raise InputError(
                f"{subject} does not fit {library.name}, whose networks read {kind} of "
                f"{encoder.height}×{encoder.width}."
            )
        limits["channels"] = own.channels, encoder.channels
    for key, (needed, available) in limits.items():
        if needed > available:
            raise InputError(
                f"{subject} does not fit {library.name}: it needs {key} of size {needed}, "
                f"and the library has {available}. A new library can set reserve.{key}={needed}."
            )
