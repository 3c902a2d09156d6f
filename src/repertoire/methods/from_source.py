"""Every task starts from one stored mask. This is how pairwise transfer is measured."""

from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import Field

from repertoire.core.settings import Settings
from repertoire.learners.model import AbstractModel
from repertoire.library.library import Library
from repertoire.methods.base import Method, Setup
from repertoire.methods.masked import BlendedModel
from repertoire.methods.mixing import MixedModel
from repertoire.networks.gates import unit
from repertoire.networks.masks import AbstractMask

Start = Literal["finetune", "mixture"]


class SourceSettings(Settings):
    library: Path = Field(exclude=True)
    source: str
    checksum: str
    """Of the source's policy, which identifies it wherever its library is."""
    start: Start


class FromSource(Method):
    """Starts from the source's mask, or mixed with it (Nath et al. 2026, Appendix H.3)."""

    Settings = SourceSettings
    settings: SourceSettings

    def __init__(self, settings: SourceSettings, setup: Setup) -> None:
        super().__init__(settings, setup)
        mask = Library.open(settings.library).stored(settings.source)
        assert isinstance(mask, AbstractMask)
        self._mask = mask

    def new_actor(self) -> AbstractModel:
        backbone = self.setup.library.shared("backbone/actor", lambda: self._mask.backbone)
        trainable = BlendedModel.new(self.setup, self.rng).trainable | {"norm": self._mask.norm}
        source = {name: unit(scores) for name, scores in self._mask.prior().items()}
        if self.settings.start == "mixture":
            return MixedModel.of(BlendedModel.alone(trainable, backbone), [source], [0.5, 0.5])
        # At the size of new scores, so that the learning rate means what it does from scratch.
        sizes = {name: np.linalg.norm(scores) for name, scores in trainable["scores"].items()}
        scores = {name: source[name] * size for name, size in sizes.items()}
        return BlendedModel.alone(trainable | {"scores": scores}, backbone)
