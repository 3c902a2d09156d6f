"""Linear combinations of all earlier masks (Ben-Iwhiwhu et al. 2023)."""

from typing import Any, ClassVar

from repertoire.core.settings import Settings
from repertoire.learners.model import AbstractModel
from repertoire.library.library import Library
from repertoire.methods.base import Method, Mixing, Setup, StoredTask
from repertoire.methods.baselines.mixture import MixingSettings, Mixture, new_model, require_mixable


class MaskLC(Method):
    """A new mask, mixed with all earlier ones in trained shares (Ben-Iwhiwhu et al. 2023).

    The shares start equal. Any critics are mixed in the same way.
    """

    Settings: ClassVar[type[Settings]] = MixingSettings
    settings: MixingSettings

    def __init__(self, settings: MixingSettings, setup: Setup) -> None:
        super().__init__(settings, setup)
        self.mixture = Mixture()

    @classmethod
    def check(cls, settings: Any, tasks: list[str], library: Library | None) -> None:
        require_mixable(library)

    def begin_task(self) -> None:
        super().begin_task()
        self._mix_all()

    def restart(self) -> None:
        super().restart()
        self._mix_all()

    def new_actor(self) -> AbstractModel:
        return new_model(self.settings, self.setup, self.rng, "actor")

    def new_critic(self, role: str) -> AbstractModel:
        return new_model(self.settings, self.setup, self.rng, role)

    def first_shares(self, earlier: int) -> list[float]:
        return [1 / (earlier + 1)] * (earlier + 1)

    def mixing(self) -> Mixing:
        return self.mixture.mixing(self.models, self.task.name)

    def store(self) -> StoredTask:
        return self.mixture.store(self.models, self.task.name, self.setup.library)

    def _mix_all(self) -> None:
        library = self.setup.library
        shares = self.first_shares(len(library.tasks))
        self.models = self.mixture.mix(self.models, library, library.tasks, shares)


class NormalisedSettings(MixingSettings):
    normalise: bool = True


class MaskLCNormalised(MaskLC):
    """`mask-lc` (Ben-Iwhiwhu et al. 2023) with each layer's scores at norm 1, as AMSC has them."""

    Settings = NormalisedSettings
    learners = ("ppo",)


class MaskBLC(MaskLC):
    """The balanced combination: the new mask starts with half (Ben-Iwhiwhu et al. 2023)."""

    def first_shares(self, earlier: int) -> list[float]:
        return [1 / 2] + [1 / (2 * earlier)] * earlier if earlier else [1.0]
