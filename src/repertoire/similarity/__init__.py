"""Task embeddings and retrieval."""
