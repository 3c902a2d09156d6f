"""The agents that frame retaining against adapting (Lanzillotta et al. 2026).

They differ only in which tasks are active when. Joint agents go on acting in old environments.
"""

from typing import Any, ClassVar

from repertoire.core.settings import Count, Settings
from repertoire.learners.base import Schedule
from repertoire.learners.model import AbstractModel
from repertoire.methods.base import Method
from repertoire.methods.baselines.finetune import carried_network, new_network
from repertoire.methods.dense import DenseModel
from repertoire.methods.scratch import ScratchDense


class Independent(ScratchDense):
    """Independent-task learning: a new network for each task (Lanzillotta et al. 2026)."""

    @classmethod
    def reference(cls, learner: str) -> str:
        return "itl"


class JointSettings(Settings):
    labels: bool = True
    """Give the networks a one-hot task label."""
    equal_steps: bool = False
    """Match the independent agent's environment steps, as well as its gradient updates."""


class Joint(Method):
    """Joint-task learning: one network acts in every task so far (Lanzillotta et al. 2026)."""

    Settings: ClassVar[type[Settings]] = JointSettings
    isolates = False
    starts_from_library = False
    takes_aids = "never"  # They follow one task's episodes, and it has several at once.

    @classmethod
    def reference(cls, learner: str) -> str:
        return "itl"

    @classmethod
    def caveat(cls, learner: str) -> str:
        return "Has access to old environments."

    @classmethod
    def schedule(cls, settings: Any) -> Schedule:
        return Schedule(
            window=None, continues=True, labels=settings.labels, equal_steps=settings.equal_steps
        )

    def new_actor(self) -> AbstractModel:
        return DenseModel.of(carried_network(self))

    def new_critic(self, role: str) -> AbstractModel:
        return self.models[role] if self.models else super().new_critic(role)


class WindowSettings(JointSettings):
    window: Count = 2
    """How many of the latest tasks are active, the current one included."""
    reset: bool = False
    """Start everything afresh at each task."""


class Window(Joint):
    """Joint-task learning over only the latest tasks (Lanzillotta et al. 2026)."""

    Settings = WindowSettings
    settings: WindowSettings

    @classmethod
    def schedule(cls, settings: Any) -> Schedule:
        return Schedule(settings.window, not settings.reset, settings.labels, settings.equal_steps)

    def new_actor(self) -> AbstractModel:
        if not self.settings.reset:
            return super().new_actor()
        self.models = {}
        return DenseModel.of(new_network(self))
