"""Making room in a library of masks for a task with more sensors or actions.

A stored policy keeps its own backbone and sizes, so it acts exactly as before. The library gets a
wider backbone that contains the old one, and an old policy is fitted to that when it is reused.
"""

import dataclasses
from collections.abc import Collection

import numpy as np

from repertoire.library.library import Library
from repertoire.networks.masks import AbstractMask, Backbone, Mask
from repertoire.networks.mlp import MLP, Layers
from repertoire.tasks.adapter import Sizes
from repertoire.tasks.scaling import Scaling


def widen(library: Library, needed: Sizes, rng: np.random.Generator) -> None:
    """Give `library` at least the `needed` sizes. The change is not yet saved.

    One that reads images is left as it is.
    """
    manifest, old = library.manifest, library.manifest.sizes
    new = dataclasses.replace(
        old,
        features=max(old.features, needed.features),
        entries=max(old.entries, needed.entries),
        choices=max(old.choices, needed.choices),
    )
    if new == old or old.encoder:
        return
    backbone: Backbone = library.get_shared("backbone/actor")
    weights = _spread(backbone.weights, old, new, 0)
    for name, layer in weights.items():
        size = np.abs(backbone.weights[name]).max()
        drawn = rng.choice(np.array([-size, size]), layer.shape)
        weights[name] = np.where(layer == 0, drawn, layer)
    library.share("backbone/actor", dataclasses.replace(backbone, weights=weights))
    if "scaling" in manifest.shared:
        scaling: Scaling = library.get_shared("scaling")
        library.share("scaling", scaling.padded(new.features))
    if "embedding" in manifest.shared:
        # Its random parts have the old widths, so embeddings start again from here.
        library.share("embedding", library.get_shared("embedding") | {"parts": None})
    manifest.sizes, manifest.format = new, max(manifest.format, 2)


def fitted_mask(mask: AbstractMask, old: Sizes, new: Sizes, backbone: Backbone) -> Mask:
    """`mask` over a widened `backbone`. It ignores the new inputs, and gives 0 for new outputs."""
    if old == new:
        return Mask(backbone, mask.norm, mask.signed_scores())
    scores = {}
    for name, layer in mask.signed_scores().items():
        closed = -np.abs(layer).mean() / 10
        scores[name] = _spread({name: layer}, old, new, closed)[name]
    return Mask(backbone, mask.norm, scores)


def fitted_critic(critic: MLP, old: Sizes, new: Sizes) -> MLP:
    """A critic that ignores the new inputs and actions."""
    if new.choices:
        weights = _spread(critic.weights, old, new, 0, heads=["value"])
        bias = np.zeros(new.outputs, np.float32)
        bias[_outputs(old, new)] = critic.biases["value"]
        return dataclasses.replace(critic, weights=weights, biases=critic.biases | {"value": bias})
    first = critic.weights["hidden0"]
    wider = np.zeros((len(first), new.inputs + new.outputs), np.float32)
    wider[:, np.concatenate([_inputs(old, new), new.inputs + _outputs(old, new)])] = first
    return dataclasses.replace(critic, weights=critic.weights | {"hidden0": wider})


def _spread(
    layers: Layers,
    old: Sizes,
    new: Sizes,
    filling: float,
    heads: Collection[str] = ("policy", "log_std"),
) -> Layers:
    """Layers at the `new` sizes, each old value in its place. `heads` have a row per output."""
    spread = dict(layers)
    for name, layer in layers.items():
        if name == "hidden0":
            spread[name] = np.full((len(layer), new.inputs), filling, np.float32)
            spread[name][:, _inputs(old, new)] = layer
        elif name in heads:
            spread[name] = np.full((new.outputs, layer.shape[1]), filling, np.float32)
            spread[name][_outputs(old, new)] = layer
    return spread


def _inputs(old: Sizes, new: Sizes) -> np.ndarray:
    """Where each old input now is. What follows the features has moved along."""
    return np.r_[: old.features, new.features : new.inputs]


def _outputs(old: Sizes, new: Sizes) -> np.ndarray:
    grid = np.arange(new.outputs).reshape(new.entries, -1)
    return grid[: old.entries, : max(old.choices, 1)].ravel()
