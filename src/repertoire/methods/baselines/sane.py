"""SANE (Powers et al. 2022): clone the module that expects the most of the new task."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp

from repertoire.core.errors import InputError
from repertoire.core.settings import Count, NonNegative, Settings
from repertoire.learners.model import AbstractModel, Minibatch
from repertoire.library.library import Library
from repertoire.methods.base import Method, StoredTask
from repertoire.methods.dense import AbstractDense
from repertoire.networks.mlp import MLP, Array, Forward


class UncertainModel(AbstractDense):
    """Its head `uncertainty` predicts the error of its own value."""

    def extra_loss(self, batch: Minibatch) -> Array:
        error = jax.lax.stop_gradient(jnp.abs(batch.outputs["value"][:, 0] - batch.rows.target))
        return batch.fresh @ (batch.outputs["uncertainty"][:, 0] - error) ** 2


def most_hopeful(modules: Mapping[str, Forward], inputs: Array, scale: float) -> str:
    def hope(name: str) -> float:
        outputs = modules[name](inputs)
        return (outputs["value"] + scale * abs(outputs["uncertainty"])).item()

    return max(modules, key=hope)


class SANESettings(Settings):
    uncertainty_scale: NonNegative = 1.0
    max_modules: Count | None = None
    """By default, one per task. Modules are never merged, so more tasks than this is an error."""


class SANE(Method):
    """A module per task, cloned from the one that expects most of it (Powers et al. 2022)."""

    Settings = SANESettings
    settings: SANESettings
    learners = ("ppo",)

    @classmethod
    def check(cls, settings: Any, tasks: list[str], library: Library | None) -> None:
        stored = [library.stored(task) for task in library.tasks] if library else []
        if not all(isinstance(each, MLP) and "uncertainty" in each.weights for each in stored):
            raise InputError("can start only from a library of its own modules.")
        if settings.max_modules and (needed := len(tasks) + len(stored)) > settings.max_modules:
            raise InputError(f"needs {needed} modules, over method.max_modules.")

    def new_actor(self) -> AbstractModel:
        library, usual = self.setup.library, self.setup.architectures["actor"]
        stored = {task: library.stored(task) for task in library.tasks}
        modules = {task: module for task, module in stored.items() if isinstance(module, MLP)}
        self.parent: str | None = None
        if not modules:
            architecture = dataclasses.replace(usual, heads=usual.heads | {"uncertainty": 1})
            return UncertainModel.of(architecture.new_mlp(self.rng))
        self.parent = most_hopeful(modules, self.task.first_inputs, self.settings.uncertainty_scale)
        return UncertainModel.of(modules[self.parent])

    def store(self) -> StoredTask:
        return StoredTask(self.policy(), notes={"parent": self.parent})
