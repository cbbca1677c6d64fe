"""Word vectors: from text files, by name, or from an encoder's input table."""

from qa_zoo.data.vectors.sources import read_vectors

__all__ = ["read_vectors"]
