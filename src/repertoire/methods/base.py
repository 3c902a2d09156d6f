"""The interface of a lifelong method."""

import abc
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

import numpy as np

from repertoire.core.settings import Settings
from repertoire.learners.base import Schedule
from repertoire.learners.model import AbstractModel, Replay, Rows
from repertoire.library.library import Library
from repertoire.methods.dense import DenseModel
from repertoire.networks.mlp import AbstractStored, Architecture
from repertoire.tasks.adapter import Adapter
from repertoire.tasks.episodes import Actor, Episodes, Scoring
from repertoire.tasks.lanes import Experience


@dataclass(frozen=True)
class Setup:
    """What stays the same for a whole run."""

    learner: Any
    """The learner's settings."""
    architectures: dict[str, Architecture]
    """The networks that the learner needs: `actor`, and on SAC `critic1` and `critic2`."""
    library: Library
    """The finished tasks, with any that the run started from."""
    task_count: int
    seed: int


@dataclass(frozen=True)
class CurrentTask:
    name: str
    index: int
    """Its place in this run, from 0."""
    steps: int
    adapter: Adapter
    scoring: Scoring
    first_inputs: np.ndarray
    """The network's input, (1, inputs), at the start of an episode."""


class Retrieval(NamedTuple):
    """One entry per candidate."""

    sources: list[str]
    similarities: np.ndarray
    weights: np.ndarray


@dataclass(frozen=True)
class Iteration:
    """What has just happened, and what a method may ask the loop to do."""

    number: int
    """Within the task, from 1."""
    step: int
    """Steps of the task's budget that are spent."""
    experience: Experience
    rows: Rows | None
    """PPO's training data; None on SAC."""
    reset_optimiser: Callable[[Collection[str]], None]
    """Forget the optimiser's state for some groups of `trainable`."""
    update: Callable[[Rows], None]
    """On PPO, take one more gradient step."""
    validate: Callable[[AbstractStored, int], Episodes | None]
    """Play some greedy episodes, paid for from the budget. None if too little is left."""


@dataclass(frozen=True)
class Keepsake:
    """What the library keeps of a task."""

    policy: AbstractStored
    embedding: np.ndarray | None = None
    notes: dict[str, Any] = field(default_factory=dict)
    """JSON data."""


class Method(abc.ABC):
    """A way to carry knowledge from task to task. Write `new_actor`, and override what you use.

    Every attribute is checkpointed, except `settings`, `setup`, `task` and those whose names start
    with an underscore. So attributes hold arrays, plain data, models and `Record` dataclasses.
    Draw random numbers from `rng`.
    """

    Settings: ClassVar[type[Settings]] = Settings
    learners: ClassVar[tuple[str, ...]] = ("ppo", "sac")
    isolates: bool = True
    """Whether later training leaves a finished task's policy as it was. If not, see `revise`."""
    keeps_optimiser: tuple[str, ...] = ()
    """On PPO, the groups of `trainable` whose optimiser state outlives a task."""
    columns: ClassVar[tuple[str, ...]] = ()
    """Attributes to add to `training.csv` after each iteration."""

    task: CurrentTask
    rng: np.random.Generator

    def __init__(self, settings: Any, setup: Setup) -> None:
        self.settings, self.setup = settings, setup
        self.models: dict[str, Any] = {}

    @classmethod
    def reference(cls, learner: str) -> str:
        """The from-scratch method that its forward transfer is measured against."""
        return "scratch"

    @classmethod
    def caveat(cls, learner: str) -> str | None:
        """What reports must say beside its results."""
        return None

    @classmethod
    def schedule(cls, settings: Any) -> Schedule:
        return Schedule()

    @classmethod
    def check(cls, settings: Any, tasks: list[str], library: Library | None) -> None:
        """Raise an `InputError` if it cannot learn `tasks`, starting from `library`."""

    @classmethod
    def defaults(cls, benchmark: dict[str, Any]) -> dict[str, Any]:
        """Its settings on a benchmark, from those that the benchmark lists for all methods."""
        return benchmark

    @classmethod
    def code(cls, settings: Any) -> list[Any]:
        """The classes whose source must not change while a run is being resumed."""
        return [cls]

    def begin_task(self) -> None:
        """Make `models` for `task`. The last task's are still there to read."""
        critics = [role for role in self.setup.architectures if role != "actor"]
        self.models = {"actor": self.new_actor()} | {
            role: self.new_critic(role) for role in critics
        }

    @abc.abstractmethod
    def new_actor(self) -> AbstractModel:
        """The model of the policy; on PPO, of the value too."""

    def new_critic(self, role: str) -> AbstractModel:
        return DenseModel.of(self.setup.architectures[role].new_mlp(self.rng))

    def bonus(self, experience: Experience) -> np.ndarray | None:
        """Extra reward, (steps, lanes), for the learner alone."""
        return None

    def replay(self, experience: Experience, minibatches: int, size: int) -> Replay | None:
        """On PPO, old rows to join the minibatches of `size` rows made from `experience`."""
        return None

    def after_iteration(self, iteration: Iteration) -> Retrieval | None:
        """Act between iterations. Return a retrieval if one was made."""
        return None

    def finish_task(self) -> None:
        """The last chance to change `models` before the task's last evaluation."""

    def policy(self) -> AbstractStored:
        """The current task's policy as it acts now."""
        return self.models["actor"].stored()

    def store(self) -> Keepsake:
        return Keepsake(self.policy())

    def revise(self, tasks: list[str]) -> list[AbstractStored]:
        """If it does not isolate: how the finished `tasks` act now."""
        return [self.policy()] * len(tasks)

    def actor(self, adapter: Adapter) -> Actor | None:
        """Something to be evaluated in place of the policy of the task with this `adapter`."""
        return None

    def mixing(self) -> dict[str, dict[str, float]]:
        """If it mixes policies: each source task's share, by layer."""
        return {}

    def get_state(self) -> dict[str, Any]:
        fixed = "settings", "setup", "task"
        return {k: v for k, v in vars(self).items() if k not in fixed and not k.startswith("_")}

    def set_state(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
