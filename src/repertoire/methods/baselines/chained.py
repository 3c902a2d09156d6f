"""ProgNet and CompoNet: a new part for each task, reading the frozen parts before it."""

import abc
import dataclasses
from typing import Any, ClassVar

import jax
import numpy as np

from repertoire.core.errors import InputError
from repertoire.core.settings import Settings
from repertoire.learners.base import learner_class
from repertoire.learners.model import AbstractModel, Groups
from repertoire.library.library import Library
from repertoire.methods.base import Method
from repertoire.methods.dense import join, split
from repertoire.methods.scratch import small_architecture, small_model
from repertoire.networks.columns import AbstractPart, Chain, Column, Context, Unit, context_after
from repertoire.networks.mlp import MLP, Architecture, hidden_names


class ChainModel(AbstractModel):
    trainable: Groups
    earlier: tuple[AbstractPart, ...]

    def prepare(self, inputs: np.ndarray) -> Context:
        return context_after(self.earlier, inputs)

    def network(self) -> AbstractPart:
        return self.trainable["part"]

    def stored(self) -> Chain:
        return Chain((*self.earlier, jax.device_get(self.network())))


class AbstractChained(Method):
    takes_images = False
    part: ClassVar[type[AbstractPart]]

    @classmethod
    def reference(cls, learner: str) -> str:
        return "scratch" if learner_class(learner).traits.on_policy else "scratch-small"

    @classmethod
    def check(cls, settings: Any, tasks: list[str], library: Library | None) -> None:
        last = library.stored(library.tasks[-1]) if library and library.tasks else None
        if last and not (isinstance(last, Chain) and isinstance(last.parts[-1], cls.part)):
            raise InputError("can start only from a library of its own.")

    @abc.abstractmethod
    def new_part(self, architecture: Architecture, earlier: Any) -> AbstractPart: ...

    def new_actor(self) -> AbstractModel:
        library = self.setup.library
        last = library.stored(library.tasks[-1]) if library.tasks else Chain(())
        assert isinstance(last, Chain)
        part = self.new_part(small_architecture(self.setup, "actor"), last.parts)
        return ChainModel({"part": part}, last.parts)

    def new_critic(self, role: str) -> AbstractModel:
        return small_model(self, role)


class ProgNet(AbstractChained):
    """A new column for each task, which reads the frozen earlier ones (Rusu et al. 2016)."""

    part = Column

    def new_part(self, architecture: Architecture, earlier: tuple[Column, ...]) -> Column:
        mlp, laterals = architecture.new_mlp(self.rng), {}
        for name in hidden_names(mlp.weights)[1:] if earlier else ():
            outputs, inputs = mlp.weights[name].shape
            laterals[name] = architecture.new_weight(
                name, (outputs, len(earlier) * inputs), self.rng
            )
        return Column(mlp, laterals)


class CompoNetSettings(Settings):
    inherit_trunk: bool = False
    """On PPO, start a unit's trunk from the last unit's. It does much worse on CT28."""


class CompoNet(AbstractChained):
    """A new unit for each task, which attends to the earlier policies (Malagón et al. 2024)."""

    Settings = CompoNetSettings
    settings: CompoNetSettings
    part = Unit

    def new_part(self, architecture: Architecture, earlier: tuple[Unit, ...]) -> Unit:
        def network(heads: dict[str, int], **changes: Any) -> MLP:
            return dataclasses.replace(architecture, heads=heads, **changes).new_mlp(self.rng)

        off_policy, size = not self.setup.traits.on_policy, architecture.heads["policy"]
        spread = network({"log_std": size}) if "log_std" in architecture.heads else None
        if not earlier:
            return Unit(
                network({"policy": size} if off_policy else architecture.heads), spread=spread
            )
        width = architecture.hidden[-1]
        if off_policy:
            encoder, features, hidden = MLP({}), architecture.inputs, architecture.hidden
        else:
            encoder = network({"value": 1})
            if self.settings.inherit_trunk:
                encoder = join(split(earlier[-1].encoder)["trunk"], split(encoder)["heads"])
            features, hidden = width, (width,)
        queries = dict.fromkeys(["proposal_query", "context_query"], width)
        keys = dict.fromkeys(["proposal_key", "context_key", "context_value"], width)
        attention = join(
            network(queries, inputs=features, hidden=(), initialiser="glorot"),
            network(keys, inputs=size, hidden=(), initialiser="glorot"),
        )
        correction = network({"policy": size}, inputs=width + features, hidden=hidden)
        return Unit(encoder, attention, correction, spread)
