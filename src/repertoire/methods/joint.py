"""The agents that frame retaining against adapting (Lanzillotta et al. 2026).

They differ only in which tasks are active when. Joint agents go on acting in old environments.
"""

from typing import Any, ClassVar

from repertoire.core.settings import Count, Settings
from repertoire.learners.base import Schedule
from repertoire.learners.model import AbstractModel
from repertoire.methods.dense import DenseModel
from repertoire.methods.finetune import AbstractContinuing
from repertoire.methods.scratch import ScratchDense


class Independent(ScratchDense):
    @classmethod
    def reference(cls, learner: str) -> str:
        return "itl"


class JointSettings(Settings):
    labels: bool = True
    """Give the networks a one-hot task label."""
    equal_steps: bool = False
    """Match the independent agent's environment steps, as well as its gradient updates."""


class Joint(AbstractContinuing):
    Settings: ClassVar[type[Any]] = JointSettings
    keeps_optimiser = ()

    @classmethod
    def reference(cls, learner: str) -> str:
        return "itl"

    @classmethod
    def caveat(cls, learner: str) -> str:
        return "Has access to old environments."

    @classmethod
    def schedule(cls, settings: Any) -> Schedule:
        return Schedule(None, True, settings.labels, settings.equal_steps)


class WindowSettings(JointSettings):
    window: Count = 2
    """How many of the latest tasks are active, the current one included."""
    reset: bool = False
    """Start everything afresh at each task."""


class Window(Joint):
    Settings = WindowSettings

    @classmethod
    def schedule(cls, settings: Any) -> Schedule:
        return Schedule(settings.window, not settings.reset, settings.labels, settings.equal_steps)

    def new_actor(self) -> AbstractModel:
        if not self.settings.reset:
            return super().new_actor()
        self.models = {}
        return DenseModel.of(self.new_network())
