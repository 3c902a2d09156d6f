"""CKA-RL (Hu et al. 2025): a fine-tuned trunk under policy heads fused from a pool of vectors."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax

from repertoire.core.settings import Count, Positive, Settings
from repertoire.learners.base import learner_class
from repertoire.learners.model import AbstractModel, Groups
from repertoire.methods.base import Method, Setup, StoredTask
from repertoire.methods.baselines.finetune import carried_network, new_network
from repertoire.methods.dense import join, only, split
from repertoire.networks.mlp import MLP, Array
from repertoire.similarity.retrieval import normalise


class FusedModel(AbstractModel):
    """The fused heads are base + Σ softmax(cα)ⱼ poolⱼ + vector, for weights and biases alike."""

    trainable: Groups
    """`trunk`; `critic`, PPO's value head; `vector`; and `mixing`, which is α and c."""
    base: MLP
    pool: MLP
    """Each array has one more axis, first, over the pool."""
    mixing_rate: float = eqx.field(static=True)

    def network(self) -> MLP:
        groups = self.trainable
        shares = jax.nn.softmax(groups["mixing"]["scale"] * groups["mixing"]["logits"])
        fused = jax.tree.map(
            lambda base, pool, own: base + jnp.tensordot(shares, pool, axes=1) + own,
            self.base,
            self.pool,
            groups["vector"],
        )
        return join(join(groups["trunk"], groups["critic"]), fused)

    def optimiser(self, group: str) -> optax.GradientTransformation | None:
        return optax.adam(self.mixing_rate) if group == "mixing" else None


def with_vector(pool: Array, vector: Array, capacity: int) -> np.ndarray:
    """Add to one tensor's pool. Past `capacity`, the two most alike give way to their mean."""
    pool = np.concatenate([pool, vector[None]])
    if len(pool) <= capacity:
        return pool
    directions, pairs = normalise(pool.reshape(len(pool), -1)), np.triu_indices(len(pool), 1)
    pair = np.array(pairs)[:, (directions @ directions.T)[pairs].argmax()]
    return np.concatenate([np.delete(pool, pair, axis=0), pool[pair].mean(axis=0, keepdims=True)])


class CKASettings(Settings):
    pool: Count | None = None
    """The most vectors kept; by default 5 on PPO and 8 on SAC."""
    mixing_rate: Positive | None = None
    """The learning rate of α and c; by default 2.5e-4 on PPO and 1e-3 on SAC."""


class CKA(Method):
    """CKA-RL: one trunk, under heads fused from a pool of earlier tasks' (Hu et al. 2025)."""

    Settings = CKASettings
    settings: CKASettings
    keeps_optimiser = ("trunk",)
    starts_from_library = False

    def __init__(self, settings: CKASettings, setup: Setup) -> None:
        super().__init__(settings, setup)
        self.isolates = off_policy = not setup.traits.on_policy
        self._capacity = settings.pool or (8 if off_policy else 5)
        self._rate = settings.mixing_rate or (1e-3 if off_policy else 2.5e-4)

    @classmethod
    def caveat(cls, learner: str) -> str | None:
        if learner_class(learner).traits.on_policy:
            return None
        return "Old tasks are evaluated with end-of-task snapshots."

    def new_actor(self) -> AbstractModel:
        shared, new = split(carried_network(self))["trunk"], split(new_network(self))["heads"]
        critic = only(new, lambda name: name == "value")
        vector = only(new, lambda name: name != "value")
        zeros = jax.tree.map(np.zeros_like, vector)
        if self.task.index == 0:
            self.base, self.pool = zeros, jax.tree.map(lambda zero: zero[None], zeros)
        else:
            vector = zeros
        size = len(self.pool.weights["policy"])
        logits = (self.rng.normal(size=size) / size).astype(np.float32)
        mixing = {"logits": logits, "scale": np.float32(1)}
        trainable = {"trunk": shared, "critic": critic, "vector": vector, "mixing": mixing}
        return FusedModel(trainable, self.base, self.pool, self._rate)

    def store(self) -> StoredTask:
        vector = jax.device_get(self.models["actor"].trainable["vector"])
        if self.task.index == 0:
            self.base = vector
        else:
            self.pool = jax.tree.map(
                lambda p, v: with_vector(p, v, self._capacity), self.pool, vector
            )
        return super().store()
