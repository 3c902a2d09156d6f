"""Keeping the current task's embedding, and comparing it with those of finished tasks."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from pydantic import Field, field_serializer, model_validator

from repertoire import similarity
from repertoire.core import names
from repertoire.core.errors import InputError
from repertoire.core.ring import Ring
from repertoire.core.settings import Count, Settings, Share
from repertoire.library.library import Details, Library
from repertoire.library.manifest import Entry
from repertoire.methods.base import Iteration
from repertoire.methods.parts.base import Part
from repertoire.similarity.base import Embedding, Parts, Transitions
from repertoire.similarity.projection import narrowed
from repertoire.similarity.retrieval import alignments, normalise
from repertoire.similarity.tracker import Tracker
from repertoire.tasks.adapter import Adapter
from repertoire.tasks.images import WHITE

_MOST_PIXELS = 128
"""Larger images are projected."""
_MOST_VALUES = 2**26
"""With very wide observations, fewer rows are kept, so that they fit in this many numbers."""


class EmbeddedSettings(Settings):
    embedding: Any = "wasserstein"
    """A name from `repertoire list`, a `module:Class`, or a class."""
    embedding_settings: dict[str, Any] = Field(default_factory=dict)
    """The embedding's own settings, such as `references` and `seed`."""
    samples: Count = 512
    """Each embedding is made from this many steps, drawn at random."""
    recent: Count = 10_000
    """They are drawn from the task's last so many steps."""
    embed_every: Count = 1
    """A new embedding is made after this many iterations."""
    smoothing: Share = 0.5
    """Each new embedding is mixed into a running one, which keeps this share."""

    @model_validator(mode="after")
    def _usable(self) -> Self:
        if self.samples > self.recent:
            raise ValueError(f"method.samples must be at most method.recent ({self.recent})")
        return self

    @field_serializer("embedding")
    def _name(self, embedding: Any) -> str:
        return embedding if isinstance(embedding, str) else names.name_of(embedding)

    def new_embedding(self) -> Embedding:
        return similarity.embedding(self.embedding, **self.embedding_settings)

    @functools.cached_property
    def embedding_in_use(self) -> Embedding:
        return self.new_embedding()

    def signature(self) -> dict[str, Any]:
        """What must be equal for two tasks' embeddings to be comparable."""
        own = self.new_embedding().settings.model_dump(mode="json")
        return {"embedding": self._name(self.embedding), **own}


class Known(NamedTuple):
    """The finished tasks that the current one is compared with."""

    entries: list[Entry]
    directions: np.ndarray
    """Their embeddings at length 1, (tasks, size)."""

    @classmethod
    def of(cls, library: Library, entries: Sequence[Entry]) -> "Known":
        """Those of `entries` that were stored with an embedding, since the library last widened."""

        def is_comparable(details: Details) -> bool:
            return details.embedding is not None and details.adapter.sizes == library.manifest.sizes

        kept = [each for each in entries if is_comparable(library.details(each.name))]
        return cls(kept, normalise(np.array([library.details(e.name).embedding for e in kept])))

    def similarities(self, tracker: Tracker) -> dict[str, float]:
        """The cosine with each; nothing until the current task has an embedding."""
        if tracker.vector is None or not self.entries:
            return {}
        cosines = alignments(tracker.vector, self.directions).tolist()
        return {entry.name: cosine for entry, cosine in zip(self.entries, cosines, strict=True)}


class Embedder(Part):
    """Keeps a running embedding of the task's recent steps (Nath et al. 2026, Equation 5).

    Its state is a `Tracker`. The setting `embedding` says how steps become a vector.
    """

    Settings = EmbeddedSettings

    def check(self, settings: Any, tasks: list[str], library: Library | None) -> None:
        ours = settings.signature()
        if library is None or not library.tasks:
            return
        if "embedding" not in library.manifest.shared:
            raise InputError(f"needs task embeddings, and {library.name} has none.")
        if (theirs := library.shared("embedding", dict[str, Any])["signature"]) != ours:
            raise InputError(f"embeds with {ours}, but {library.name} was made with {theirs}.")

    def new_state(self, settings: Any, adapter: Adapter, library: Library) -> Tracker:
        shared = library.shared("embedding", lambda: _shared(settings, None))
        width = _MOST_PIXELS if adapter.sizes.encoder else adapter.sizes.features
        rows = min(settings.recent, max(settings.samples, _MOST_VALUES // width))
        return Tracker(Ring(rows), shared["parts"])

    def track(
        self,
        settings: Any,
        tracker: Tracker,
        iteration: Iteration,
        adapter: Adapter,
        library: Library,
        rng: np.random.Generator,
    ) -> None:
        """Remember the iteration's steps, and refresh the embedding if that is due."""
        steps, embedding = iteration.experience, settings.embedding_in_use
        whole = embedding.whole_transitions
        tracker.add(
            Transitions(
                _states(steps.features, adapter, library),
                adapter.sizes.encode_actions(steps.actions).reshape(steps.rewards.size, -1),
                steps.rewards.ravel(),
                _states(steps.next_features, adapter, library) if whole else None,
                steps.terminated.ravel() if whole else None,
            )
        )
        if iteration.number % settings.embed_every == 0:
            lanes = steps.rewards.shape[1]
            tracker.refresh(embedding, settings.samples, lanes, settings.smoothing, rng)

    def finish(self, settings: Any, tracker: Tracker, library: Library) -> np.ndarray | None:
        """The embedding to store. What the embedding has learned goes into the library."""
        library.share("embedding", _shared(settings, tracker.parts))
        tracker.recent = Ring(1)
        return tracker.vector


def _shared(settings: EmbeddedSettings, parts: Parts | None) -> dict[str, Any]:
    return {"signature": settings.signature(), "parts": parts}


def _states(features: np.ndarray, adapter: Adapter, library: Library) -> np.ndarray:
    rows = features.reshape(-1, features.shape[-1])
    if adapter.sizes.encoder:
        return narrowed(adapter.inputs(rows), _MOST_PIXELS).astype(np.float32) / WHITE
    # One transform for the library's life. Each task's own would erase their differences.
    size = adapter.sizes.features
    scaling = library.shared("scaling", lambda: adapter.scaling.padded(size))
    missing = size - rows.shape[1]
    return scaling(np.pad(rows, ((0, 0), (0, missing))) if missing else rows)
