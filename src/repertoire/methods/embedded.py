"""What the methods that compare tasks share: keeping the current task's embedding."""

from typing import Any, Self

import numpy as np
from pydantic import Field, field_serializer, model_validator

from repertoire import similarity
from repertoire.core import names
from repertoire.core.errors import InputError
from repertoire.core.ring import Ring
from repertoire.core.settings import Count, Settings, Share
from repertoire.library.library import Library
from repertoire.methods.base import Iteration, Keepsake, Method, Setup
from repertoire.similarity.base import Embedding, Transitions
from repertoire.similarity.retrieval import alignments, normalise
from repertoire.similarity.tracker import Tracker

_MOST_VALUES = 2**26
"""With very wide observations, fewer rows are kept, so that they fit in this many numbers."""


class EmbeddedSettings(Settings):
    embedding: Any = "wasserstein"
    """A name from `repertoire list`, a `module:Class`, or a class."""
    embedding_settings: dict[str, Any] = Field(default_factory=dict)
    """The embedding's own, such as `references` and `seed`."""
    samples: Count = 512
    """Rows drawn for each embedding."""
    recent: Count = 10_000
    """They are drawn from the task's last so many steps."""
    embed_every: Count = 1
    """Iterations between embeddings."""
    smoothing: Share = 0.5
    """The running embedding's share when a new one is mixed in."""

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

    def signature(self) -> dict[str, Any]:
        """What must be equal for two tasks' embeddings to be comparable."""
        own = self.new_embedding().settings.model_dump(mode="json")
        return {"embedding": self._name(self.embedding), **own}


class AbstractEmbedded(Method):
    settings: EmbeddedSettings

    def __init__(self, settings: EmbeddedSettings, setup: Setup) -> None:
        super().__init__(settings, setup)
        self._embedding = settings.new_embedding()
        self._known: tuple[list[str], np.ndarray] | None = None

    @classmethod
    def code(cls, settings: EmbeddedSettings) -> list[Any]:
        return [cls, settings.new_embedding()]

    @classmethod
    def check(cls, settings: EmbeddedSettings, tasks: list[str], library: Library | None) -> None:
        ours = settings.signature()
        if library is None or not library.tasks:
            return
        if "embedding" not in library.manifest.shared:
            raise InputError(f"needs task embeddings, and {library.name} has none.")
        if (theirs := library.shared("embedding", dict[str, Any])["signature"]) != ours:
            raise InputError(f"embeds with {ours}, but {library.name} was made with {theirs}.")

    def begin_task(self) -> None:
        super().begin_task()
        settings, sizes = self.settings, self.task.adapter.sizes
        shared = self.setup.library.shared("embedding", lambda: self._shared(None))
        rows = min(settings.recent, max(settings.samples, _MOST_VALUES // sizes.features))
        self.tracker = Tracker(Ring(rows), shared["parts"])

    def track(self, iteration: Iteration) -> None:
        """Remember the iteration's steps, and refresh the embedding if that is due."""
        steps, settings = iteration.experience, self.settings
        whole = self._embedding.whole_transitions
        actions = self.task.adapter.sizes.encode_actions(steps.actions)
        self.tracker.add(
            Transitions(
                self._states(steps.features),
                actions.reshape(steps.rewards.size, -1),
                steps.rewards.ravel(),
                self._states(steps.next_features) if whole else None,
                steps.terminated.ravel() if whole else None,
            )
        )
        if iteration.number % settings.embed_every == 0:
            lanes = steps.rewards.shape[1]
            self.tracker.refresh(
                self._embedding, settings.samples, lanes, settings.smoothing, self.rng
            )

    def similarities(self) -> dict[str, float]:
        """The cosine with each finished task; nothing until this task has an embedding."""
        tasks, directions = self._known = self._known or self._candidates()
        if self.tracker.vector is None or not tasks:
            return {}
        return dict(zip(tasks, alignments(self.tracker.vector, directions).tolist(), strict=True))

    def offers(self, task: str) -> bool:
        """Whether a finished task may be a prior."""
        return self.setup.library.details(task).embedding is not None

    def _candidates(self) -> tuple[list[str], np.ndarray]:
        library = self.setup.library
        tasks = list(filter(self.offers, library.tasks))
        return tasks, normalise(np.array([library.details(task).embedding for task in tasks]))

    def store(self) -> Keepsake:
        self._known = None
        self.setup.library.share("embedding", self._shared(self.tracker.parts))
        self.tracker.recent = Ring(1)
        return Keepsake(self.policy(), self.tracker.vector)

    def _shared(self, parts: Any) -> dict[str, Any]:
        return {"signature": self.settings.signature(), "parts": parts}

    def _states(self, features: np.ndarray) -> np.ndarray:
        # One transform for the library's life. Each task's own would erase their differences.
        size = self.task.adapter.sizes.features
        scaling = self.setup.library.shared(
            "scaling", lambda: self.task.adapter.scaling.padded(size)
        )
        rows = features.reshape(-1, features.shape[-1])
        missing = size - rows.shape[1]
        return scaling(np.pad(rows, ((0, 0), (0, missing))) if missing else rows)
