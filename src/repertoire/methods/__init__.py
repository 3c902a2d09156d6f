"""Lifelong methods, and what a method of your own is made of."""

from repertoire.core.records import Record
from repertoire.core.settings import Settings
from repertoire.learners.model import AbstractModel
from repertoire.methods.base import Iteration, Keepsake, Method, Retrieval
from repertoire.methods.dense import AbstractDense, DenseModel

__all__ = [
    "AbstractDense",
    "AbstractModel",
    "DenseModel",
    "Iteration",
    "Keepsake",
    "Method",
    "Record",
    "Retrieval",
    "Settings",
]
