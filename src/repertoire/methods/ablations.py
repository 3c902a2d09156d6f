"""AMSC with one part swapped."""

from repertoire.methods.parts import selection
from repertoire.methods.parts.composition import TrainedBlend
from repertoire.methods.parts.forms import LowRanks, MaskSettings
from repertoire.methods.reuse import Reuse


class Uniform(Reuse):
    """AMSC with equal weights over the support (Nath et al. 2026, Table 4)."""

    selector = selection.Equal()
    learners = ("ppo",)


class UnnormalisedSettings(MaskSettings):
    normalise: bool = False


class Unnormalised(Reuse):
    """AMSC that blends scores as they are, not at norm 1 (Nath et al. 2026, Table 4)."""

    Settings = UnnormalisedSettings
    learners = ("ppo",)


class Once(Reuse):
    """AMSC that keeps its first retrieval for the whole task (Nath et al. 2026, Table 4)."""

    selector = selection.FirstRetrieval()
    learners = ("ppo",)


class Top1(Reuse):
    """AMSC with only the most similar prior (Nath et al. 2026, Table 4)."""

    selector = selection.Top1()
    learners = ("ppo",)


class Random(Reuse):
    """AMSC with its weights dealt to random tasks (Nath et al. 2026, Table 4)."""

    selector = selection.Shuffled()
    learners = ("ppo",)


class Learned(Reuse):
    """AMSC with shares that each layer trains (Nath et al. 2026, Table 4)."""

    composer = TrainedBlend()
    learners = ("ppo",)


class Oracle(Reuse):
    """AMSC with priors chosen by measured transfer, not similarity (Nath et al. 2026, Table 4)."""

    selector = selection.Measured()
    learners = ("ppo",)

    @classmethod
    def caveat(cls, learner: str) -> str:
        return "Uses transfer that was measured beforehand."


class ComposedLoRA(Reuse):
    """AMSC with low-rank changes in place of masks (Nath et al. 2026, Appendix A)."""

    form = LowRanks()
    learners = ("ppo",)
