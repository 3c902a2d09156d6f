"""Choosing priors among the finished tasks: AMSC's way, and the ablations of its Table 4."""

import abc
import functools
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np
from pydantic import computed_field

from repertoire.core.errors import InputError
from repertoire.core.files import read_versioned_json
from repertoire.core.settings import Count, Positive, Settings
from repertoire.core.store import checksum
from repertoire.library.library import Library
from repertoire.library.manifest import Entry
from repertoire.methods.aids.state import AidState
from repertoire.methods.parts.base import Part
from repertoire.similarity.retrieval import retrieve


class Candidates(NamedTuple):
    """The finished tasks that may be priors. Each field has an item for each."""

    names: list[str]
    similarities: np.ndarray
    """Their cosines with the current task."""
    entries: list[Entry]
    """What the library records of them."""


@dataclass(frozen=True)
class Situation:
    """What a selector may go by, apart from the candidates."""

    settings: Any
    rng: np.random.Generator
    task: str = ""
    iteration: int = 1
    """It counts from 1 in each task."""
    step: int = 0
    support: int = 0
    """How many priors are in use."""
    state: Any = None
    """The selector's own, from `new_state`."""
    aids: AidState | None = None


class SelectorSettings(Settings):
    retrieve_every: Count = 1
    """Priors are retrieved again after this many iterations."""
    temperature: Positive = 1.0
    """The temperature of sparsemax. A higher one retrieves more priors."""


class Selector(Part, abc.ABC):
    """Says when to retrieve, and what weight each candidate gets. Write `weights`."""

    Settings: ClassVar[type[Settings]] = SelectorSettings

    def new_state(self) -> Any:
        """A `Record` of what it remembers, made afresh whenever the policy is."""
        return None

    def offers(self, settings: Any, entry: Entry) -> bool:
        """Whether a finished task is a candidate at all."""
        return True

    def is_due(self, situation: Situation) -> bool:
        return situation.iteration % situation.settings.retrieve_every == 0

    @abc.abstractmethod
    def weights(self, situation: Situation, candidates: Candidates) -> np.ndarray:
        """Each candidate's weight. Those above zero are the support, and sum to 1."""

    def own_share(self, situation: Situation, candidates: Candidates, support: int) -> float:
        """What the task's own parameters count for beside a support of this size."""
        return 1 / (support + 1)


def _sparsemax(situation: Situation, candidates: Candidates) -> np.ndarray:
    return retrieve(candidates.similarities, situation.settings.temperature)


class Sparsemax(Selector):
    """Sparsemax of the standardised similarities (Nath et al. 2026, Equations 7 and 8)."""

    def weights(self, situation: Situation, candidates: Candidates) -> np.ndarray:
        return _sparsemax(situation, candidates)


class Equal(Selector):
    """Equal weights over sparsemax's support."""

    def weights(self, situation: Situation, candidates: Candidates) -> np.ndarray:
        support = _sparsemax(situation, candidates) > 0
        return support / support.sum()


class FirstRetrieval(Selector):
    """Sparsemax, once in each task."""

    def is_due(self, situation: Situation) -> bool:
        return situation.support == 0 and super().is_due(situation)

    def weights(self, situation: Situation, candidates: Candidates) -> np.ndarray:
        return _sparsemax(situation, candidates)


class Top1(Selector):
    """The most similar candidate takes the share that sparsemax's whole support would have had."""

    def weights(self, situation: Situation, candidates: Candidates) -> np.ndarray:
        return np.eye(len(candidates.names))[candidates.similarities.argmax()]

    def own_share(self, situation: Situation, candidates: Candidates, support: int) -> float:
        return 1 / (int(np.count_nonzero(_sparsemax(situation, candidates))) + 1)


class Shuffled(Selector):
    """Sparsemax's weights, dealt to the candidates at random."""

    def weights(self, situation: Situation, candidates: Candidates) -> np.ndarray:
        return situation.rng.permutation(_sparsemax(situation, candidates))


class MeasuredSettings(SelectorSettings):
    transfer: Path
    """The `transfer.json` that `repertoire transfer` wrote."""

    @functools.cached_property
    def measured(self) -> dict[str, dict[str, float]]:
        """Transfer by target and source."""
        if not self.transfer.is_file():
            raise InputError(f"method.transfer is {self.transfer}, and there is no such file.")
        matrix = read_versioned_json(self.transfer, 1).get("transfer")
        if not isinstance(matrix, dict):
            raise InputError(f"{self.transfer} was not written by `repertoire transfer`.")
        return matrix

    @computed_field  # type: ignore[prop-decorator]
    @property
    def transfer_checksum(self) -> str:
        return checksum(repr(self.measured).encode())


class Measured(Selector):
    """The candidates whose measured transfer is positive, weighted by it."""

    Settings = MeasuredSettings

    def check(self, settings: MeasuredSettings, tasks: list[str], library: Library | None) -> None:
        for task in tasks:
            if task not in settings.measured:
                raise InputError(f"finds no measurements for {task!r} in {settings.transfer}.")

    def weights(self, situation: Situation, candidates: Candidates) -> np.ndarray:
        measured = situation.settings.measured[situation.task]
        gains = np.array([max(measured.get(source, 0.0), 0.0) for source in candidates.names])
        return gains / (gains.sum() or 1)
