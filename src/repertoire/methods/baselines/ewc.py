"""Online elastic weight consolidation (Schwarz et al. 2018)."""

import functools
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np

from repertoire.core.ring import Ring
from repertoire.core.settings import Count, NonNegative, Settings, Share
from repertoire.learners.model import AbstractModel, Groups
from repertoire.methods.base import Iteration, Method, Setup, StoredTask
from repertoire.methods.baselines.finetune import carried_network
from repertoire.methods.dense import AbstractDense
from repertoire.networks.distributions import Spread, bounded_log_std, distribution, draw_noise
from repertoire.networks.mlp import MLP, Array


class AnchoredModel(AbstractDense):
    """Adds Σ Ω(θ − θ*)² over the groups in `anchor`."""

    anchor: Groups
    importance: Groups

    def penalty(self) -> Array:
        held = {group: self.trainable[group] for group in self.anchor}
        terms = jax.tree.map(
            lambda now, then, weight: jnp.sum(weight * (now - then) ** 2),
            held,
            self.anchor,
            self.importance,
        )
        return sum(jax.tree.leaves(terms))


@functools.partial(jax.jit, static_argnames=("spread", "batch"))
def fisher(
    model: AbstractModel,
    inputs: Array,
    noise: Array,
    log_std: Array,
    allowed: Array,
    spread: Spread = "clipped",
    batch: int = 64,
) -> Groups:
    """The mean over `inputs` of each sample's squared ∇ log π(a|s), with a drawn from π."""

    def log_probability(trainable: Groups, row: Array, noise: Array) -> Array:
        outputs = model.with_trainable(trainable).network()(row[None])
        own = bounded_log_std(outputs["log_std"], spread) if "log_std" in outputs else log_std
        policy = distribution(outputs["policy"], own, allowed[None])
        return policy.log_probability(jax.lax.stop_gradient(policy.sample(noise[None])))[0]

    def add(total: Groups, rows: tuple[Array, Array, Array]) -> tuple[Groups, None]:
        each = jax.vmap(jax.grad(log_probability), (None, 0, 0))(model.trainable, *rows[:2])
        return jax.tree.map(lambda t, g: t + jnp.tensordot(rows[2], g * g, 1), total, each), None

    # In batches, since every sample's gradient at once would not fit in memory.
    index = np.arange(-(-len(inputs) // batch) * batch).reshape(-1, batch)
    weights = ((index < len(inputs)) / len(inputs)).astype(np.float32)
    rows = inputs[index % len(inputs)], noise[index % len(inputs)], weights
    return jax.lax.scan(add, jax.tree.map(jnp.zeros_like, model.trainable), rows)[0]


class EWCSettings(Settings):
    strength: NonNegative | None = None
    """λ; by default 500 on PPO and 10,000 on SAC."""
    fisher_decay: Share = 0.99
    fisher_states: Count = 2560


class EWC(Method):
    """One network, held near the weights that earlier tasks needed (Schwarz et al. 2018)."""

    Settings: ClassVar[type[Settings]] = EWCSettings
    settings: EWCSettings
    isolates = False
    starts_from_library = False
    keeps_optimiser: tuple[str, ...] = ("trunk", "heads")
    anchored: ClassVar[tuple[str, ...]] = ("trunk", "heads")

    def __init__(self, settings: EWCSettings, setup: Setup) -> None:
        super().__init__(settings, setup)
        self.importance: Groups | None = None
        self.log_std: np.ndarray | None = None
        """The learner's, where the actor has no head for it."""

    def new_actor(self) -> AbstractModel:
        self.states = Ring(self.settings.fisher_states)
        return self.anchor(self.first_network())

    def first_network(self) -> MLP:
        return carried_network(self)

    def anchor(self, network: MLP) -> AnchoredModel:
        model = AnchoredModel.of(network, {}, {})
        anchor = {group: model.trainable[group] for group in self.anchored}
        if self.importance is None:
            self.importance = jax.tree.map(np.zeros_like, anchor)
        usual = 500.0 if self.setup.traits.on_policy else 1e4
        strength = usual if self.settings.strength is None else self.settings.strength
        weights = jax.tree.map(lambda importance: strength * importance, self.importance)
        return AnchoredModel(model.trainable, anchor, weights)

    def after_iteration(self, iteration: Iteration) -> None:
        features = iteration.experience.features
        self.states.add(
            {"inputs": self.task.adapter.inputs(features.reshape(-1, features.shape[-1]))}
        )
        if iteration.rows is not None:
            self.log_std = iteration.rows.log_std[0]

    def store(self) -> StoredTask:
        if len(self.states):
            self._consolidate()
        return super().store()

    def _consolidate(self) -> None:
        inputs, allowed = self.states.rows()["inputs"], self.task.adapter.allowed
        noise = draw_noise(self.rng, (len(inputs),), allowed)
        log_std = np.zeros(len(allowed), np.float32) if self.log_std is None else self.log_std
        actor, spread = self.models["actor"], self.setup.traits.spread
        measured = jax.device_get(fisher(actor, inputs, noise, log_std, allowed, spread))
        self.importance = jax.tree.map(
            lambda old, new: self.settings.fisher_decay * old + new,
            self.importance,
            {group: measured[group] for group in self.anchored},
        )
