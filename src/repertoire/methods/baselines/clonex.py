"""ClonEx-SAC (Wołczyk et al. 2022): shared trunks, a head per task, and cloning of the actor."""

import dataclasses
from dataclasses import dataclass

import equinox as eqx
import jax
import numpy as np
from pydantic import Field

from repertoire.core.records import Record
from repertoire.core.reservoir import Sample
from repertoire.core.settings import Count, NonNegative, Settings
from repertoire.learners.model import AbstractModel, Tree, take
from repertoire.methods.base import Iteration, Method, Setup, StoredTask
from repertoire.methods.baselines.finetune import carried_network, new_network
from repertoire.methods.dense import AbstractDense, DenseModel, join, split
from repertoire.networks.distributions import Spread, policy_from
from repertoire.networks.mlp import MLP, AbstractStored, Array


class ClonExSettings(Settings):
    cloning: NonNegative = 100.0
    """The weight of the divergence from earlier tasks' policies."""
    memory: Count = 10_000
    """States kept from each task."""
    cloning_batch: Count = Field(128, le=100_000)
    """States cloned on in each update, over all earlier tasks."""


@dataclass(frozen=True)
class Lesson(Record):
    """A finished task's states, with what its policy made of them."""

    inputs: np.ndarray
    outputs: dict[str, np.ndarray]
    allowed: np.ndarray


class ClonedModel(AbstractDense):
    """Its group `earlier` holds the finished tasks' heads. Its arrays start with (tasks, …)."""

    inputs: Array
    outputs: dict[str, Array]
    allowed: Array
    weight: Array
    spread: Spread = eqx.field(static=True)

    def penalty(self) -> Array:
        def drift(heads: MLP, inputs: Array, outputs: dict[str, Array], allowed: Array) -> Array:
            both = outputs, join(self.trainable["trunk"], heads)(inputs)
            then, now = (policy_from(each, allowed[None], self.spread) for each in both)
            return then.divergence(now).mean()

        lessons = self.trainable["earlier"], self.inputs, self.outputs, self.allowed
        return self.weight * jax.vmap(drift)(*lessons).mean()


class ClonEx(Method):
    """ClonEx-SAC (Wołczyk et al. 2022): one trunk that clones how it acted in earlier tasks.

    Each task has a head, and goes on from the last one's critics. Its first steps are taken by the
    earlier head that gets the best return in it.
    """

    Settings = ClonExSettings
    settings: ClonExSettings
    learners = ("sac",)
    isolates = False
    starts_from_library = False

    def __init__(self, settings: ClonExSettings, setup: Setup) -> None:
        super().__init__(settings, setup)
        self.heads: list[MLP] = []
        self.lessons: list[Lesson] = []

    def begin_task(self) -> None:
        super().begin_task()
        self.states = Sample.of(self.settings.memory)
        self.explorer: AbstractModel | None = None

    def new_actor(self) -> AbstractModel:
        network = join(split(carried_network(self))["trunk"], split(new_network(self))["heads"])
        if not self.heads:
            return DenseModel.of(network)
        return ClonedModel(
            split(network) | {"earlier": _stacked(self.heads)},
            *self._draw_lessons(),
            allowed=np.stack([lesson.allowed for lesson in self.lessons]),
            weight=np.float32(self.settings.cloning),
            spread=self.setup.traits.spread,
        )

    def new_critic(self, role: str) -> AbstractModel:
        return self.models[role] if self.models else super().new_critic(role)

    def guide(self) -> AbstractModel | None:
        return super().guide() or self.explorer

    def before_update(self) -> None:
        if isinstance(actor := self.models["actor"], ClonedModel):
            inputs, outputs = self._draw_lessons()
            self.models["actor"] = dataclasses.replace(actor, inputs=inputs, outputs=outputs)

    def after_iteration(self, iteration: Iteration) -> None:
        if iteration.number == 1 and self.heads:
            self.explorer = self._best_earlier(iteration)
        features = np.concatenate(iteration.experience.features)
        self.states.offer(
            len(features),
            lambda rows: {"inputs": self.task.adapter.inputs(features[rows])},
            self.rng,
        )

    def store(self) -> StoredTask:
        network, adapter = self.policy().network(), self.task.adapter
        assert isinstance(network, MLP)
        inputs = self.states.kept.rows().get("inputs", self.task.first_inputs)
        self.lessons = [*self.lessons, Lesson(inputs, network(inputs), adapter.allowed)]
        self.heads = [*self._earlier_heads(len(self.heads)), split(network)["heads"]]
        return StoredTask(network)

    def revise(self, tasks: list[str]) -> list[AbstractStored]:
        trunk = jax.device_get(self.models["actor"].trainable["trunk"])
        return [join(trunk, heads) for heads in self._earlier_heads(len(tasks))]

    def _earlier_heads(self, count: int) -> list[MLP]:
        stacked = jax.device_get(self.models["actor"].trainable.get("earlier"))
        return [take(stacked, number) for number in range(count)]

    def _best_earlier(self, iteration: Iteration) -> AbstractModel | None:
        play, best, most = iteration.trial or iteration.validate, None, -np.inf
        for policy in self.revise(self.setup.library.tasks):
            if (played := play(policy, 1)) and played.returns[0] > most:
                assert isinstance(policy, MLP)
                best, most = DenseModel.of(policy), played.returns[0]
        return best

    def _draw_lessons(self) -> tuple[Array, dict[str, Array]]:
        count = -(-self.settings.cloning_batch // len(self.lessons))
        return _stacked(
            [
                take((each.inputs, each.outputs), self.rng.integers(len(each.inputs), size=count))
                for each in self.lessons
            ]
        )


def _stacked(trees: list[Tree]) -> Tree:
    return jax.tree.map(lambda *leaves: np.stack(leaves), *trees)
