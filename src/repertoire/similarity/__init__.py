"""Task embeddings and retrieval. They work alone, on NumPy arrays."""

from typing import Any

from repertoire.core.catalogue import EMBEDDINGS, find
from repertoire.core.settings import validate
from repertoire.similarity.base import Embedding, EmbeddingSettings, Transitions
from repertoire.similarity.retrieval import cosines, retrieve, sparsemax

__all__ = [
    "Embedding",
    "EmbeddingSettings",
    "Transitions",
    "cosines",
    "embedding",
    "retrieve",
    "sparsemax",
]


def embedding(name: str | type[Embedding] = "wasserstein", /, **settings: Any) -> Embedding:
    """The embedding with this name, `module:Class` or class. Call it on `Transitions`."""
    cls = find("embedding", name, EMBEDDINGS, Embedding)
    return cls(**dict(validate(cls.Settings, settings, "method.embedding_settings.")))
