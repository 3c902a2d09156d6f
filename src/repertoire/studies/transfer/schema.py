"""The shape of `transfer.json`, which docs/studies.md describes."""

from collections.abc import Mapping
from typing import TypedDict

Matrix = Mapping[str, Mapping[str, float]]
"""By target, then source."""


class Correlation(TypedDict):
    pairs: int
    pearson: float | None
    spearman: float | None


class Agreement(TypedDict):
    precision: float | None
    recall: float | None
    best_included: float | None


class Stability(TypedDict):
    consecutive: float | None
    first_to_last: float | None


class RetrievalQuality(TypedDict):
    first: Agreement
    last: Agreement
    stability: Stability


class TransferStudy(TypedDict):
    format: int
    tasks: list[str]
    seeds: list[int]
    transfer: Matrix
    similarity: Matrix
    correlation: Correlation
    retrieval: RetrievalQuality
    curriculum: str
    start: str
