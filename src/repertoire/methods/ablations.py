"""AMSC with one part swapped (Nath et al. 2026, Table 4)."""

import functools
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import computed_field

from repertoire.core.errors import InputError
from repertoire.core.files import read_versioned_json
from repertoire.core.store import checksum
from repertoire.library.library import Library
from repertoire.methods.amsc import AMSC, AMSCSettings
from repertoire.methods.base import Iteration
from repertoire.methods.layered import Layered


class _Ablation(AMSC):
    learners = ("ppo",)


class Uniform(_Ablation):
    def select(self, sources: list[str], similarities: np.ndarray) -> np.ndarray:
        support = super().select(sources, similarities) > 0
        return support / support.sum()


class UnnormalisedSettings(AMSCSettings):
    normalise: bool = False


class Unnormalised(_Ablation):
    Settings = UnnormalisedSettings


class Once(_Ablation):
    def is_due(self, iteration: Iteration) -> bool:
        return self.support == 0 and super().is_due(iteration)


class Top1(_Ablation):
    """The best prior takes the share that the whole support would have had."""

    def select(self, sources: list[str], similarities: np.ndarray) -> np.ndarray:
        return np.eye(len(sources))[similarities.argmax()]

    def own_share(self, support: int, similarities: np.ndarray) -> float:
        whole = np.count_nonzero(super().select([], similarities))
        return super().own_share(int(whole), similarities)


class Random(_Ablation):
    def select(self, sources: list[str], similarities: np.ndarray) -> np.ndarray:
        return self.rng.permutation(super().select(sources, similarities))


class Learned(_Ablation, Layered):
    pass


class OracleSettings(AMSCSettings):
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


class Oracle(_Ablation):
    """Priors are those with positive measured transfer, weighted by it."""

    Settings = OracleSettings
    settings: OracleSettings

    @classmethod
    def caveat(cls, learner: str) -> str:
        return "Uses transfer that was measured beforehand."

    @classmethod
    def check(cls, settings: Any, tasks: list[str], library: Library | None) -> None:
        super().check(settings, tasks, library)
        for task in tasks:
            if task not in settings.measured:
                raise InputError(f"finds no measurements for {task!r} in {settings.transfer}.")

    def select(self, sources: list[str], similarities: np.ndarray) -> np.ndarray:
        measured = self.settings.measured[self.task.name]
        gains = np.array([max(measured.get(source, 0.0), 0.0) for source in sources])
        return gains / (gains.sum() or 1)
