"""Policies as masks over a frozen random network (Nath et al. 2026, section 3 and Appendix A)."""

import abc
from dataclasses import field
from typing import ClassVar

import numpy as np

from repertoire.core.records import ADDED
from repertoire.networks.mlp import MLP, AbstractStored, Architecture, Array, Layers, Style
from repertoire.networks.trees import STATIC, Tree
from repertoire.tasks.images import Encoder


class Backbone(Tree):
    """Weights of ±√(2/inputs), but for any gain on the policy's head, that never train."""

    own_file: ClassVar[bool] = True

    weights: Layers
    leak: float = field(default=0.0, metadata=STATIC)
    style: Style = field(default="plain", metadata=STATIC | ADDED)
    encoder: Encoder | None = field(default=None, metadata=STATIC | ADDED)

    @classmethod
    def draw(cls, architecture: Architecture, rng: np.random.Generator) -> "Backbone":
        weights = {
            name: (rng.choice([-1, 1], shape) * np.sqrt(2 / shape[1])).astype(np.float32)
            for name, shape in architecture.shapes.items()
        }
        if "policy" in weights:
            weights["policy"] *= architecture.policy_gain
        return cls(weights, architecture.leak, architecture.style, architecture.encoder)

    def new_scores(self, rng: np.random.Generator) -> Layers:
        shapes = sorted((name, weight.shape) for name, weight in self.weights.items())
        return {
            name: (rng.uniform(-1, 1, shape) / np.sqrt(shape[1])).astype(np.float32)
            for name, shape in shapes
        }

    def gated(self, gates: Layers, norm: dict[str, Array]) -> MLP:
        weights = {name: weight * gates[name] for name, weight in self.weights.items()}
        return MLP(weights, {}, norm, self.leak, self.style, self.encoder)

    def changed(self, changes: Layers) -> MLP:
        weights = {name: self.weights[name] + change for name, change in changes.items()}
        return MLP(weights, {}, {}, self.leak, self.style, self.encoder)


class AbstractMask(AbstractStored):
    backbone: Backbone
    norm: dict[str, Array]
    """The task's own LayerNorm, if the network has one."""

    @abc.abstractmethod
    def prior(self) -> Layers:
        """The scores that later tasks compose from."""

    def signed_scores(self) -> Layers:
        """Scores that are above zero exactly where its gates are open."""
        return self.prior()


class Mask(AbstractMask):
    scores: Layers
    continuous: bool = field(default=False, metadata=STATIC)

    def network(self) -> MLP:
        gates = {n: np.maximum(s, 0) if self.continuous else s > 0 for n, s in self.scores.items()}
        return self.backbone.gated(gates, self.norm)

    def prior(self) -> Layers:
        return self.scores


class PackedMask(AbstractMask):
    """A mask in one or two bits a score. It acts by `positive`, and composes from −1, 0 and 1."""

    positive: Layers
    strong: Layers
    """Whether a score is far enough from zero to count in a blend; empty if all do."""

    @classmethod
    def binary(cls, mask: Mask) -> "PackedMask":
        return cls(mask.backbone, mask.norm, _pack({n: s > 0 for n, s in mask.scores.items()}), {})

    @classmethod
    def ternary(cls, mask: Mask, threshold: float, *, exact: bool) -> "PackedMask":
        """Zero the scores within `threshold` times their layer's root mean square.

        In the paper's form a zeroed score closes its gate, which changes the policy. The `exact`
        form keeps every sign, and takes the same two bits.
        """
        scores = mask.scores
        strong = {n: np.abs(s) > threshold * np.sqrt(np.mean(s * s)) for n, s in scores.items()}
        positive = {name: (scores[name] > 0) & (exact | strong[name]) for name in scores}
        return cls(mask.backbone, mask.norm, _pack(positive), _pack(strong))

    def network(self) -> MLP:
        return self.backbone.gated(self._unpack(self.positive), self.norm)

    def prior(self) -> Layers:
        positive, strong = self._unpack(self.positive), self._unpack(self.strong)
        return {name: (2 * bits - 1) * strong.get(name, 1) for name, bits in positive.items()}

    def signed_scores(self) -> Layers:
        positive, strong = self._unpack(self.positive), self._unpack(self.strong)
        return {n: (2 * bits - 1) * (0.25 + strong.get(n, 1)) for n, bits in positive.items()}

    def _unpack(self, packed: Layers) -> Layers:
        weights = self.backbone.weights
        return {
            name: np.unpackbits(bits, count=weights[name].size)
            .reshape(weights[name].shape)
            .astype(np.float32)
            for name, bits in packed.items()
        }


def _pack(bits: Layers) -> Layers:
    return {name: np.packbits(layer) for name, layer in bits.items()}


class LowRank(AbstractStored):
    """The backbone plus `up @ down` in each layer (LoRA, Hu et al. 2022)."""

    backbone: Backbone
    up: Layers
    down: Layers

    @classmethod
    def nearest(cls, backbone: Backbone, changes: Layers, rank: int) -> "LowRank":
        """The best approximation of `changes` at this rank."""
        up, down = {}, {}
        for name, change in changes.items():
            u, values, vt = np.linalg.svd(change, full_matrices=False)
            root, missing = np.sqrt(values[:rank]), max(rank - len(values), 0)
            up[name] = np.pad(u[:, :rank] * root, ((0, 0), (0, missing)))
            down[name] = np.pad(root[:, None] * vt[:rank], ((0, missing), (0, 0)))
        return cls(backbone, up, down)

    def changes(self) -> Layers:
        return {name: up @ self.down[name] for name, up in self.up.items()}

    def network(self) -> MLP:
        return self.backbone.changed(self.changes())
