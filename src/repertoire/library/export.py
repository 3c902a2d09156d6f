"""A policy as one ONNX model, from the environment's observations to its actions."""

import json
from typing import TYPE_CHECKING

import numpy as np

from repertoire import __version__
from repertoire.core.errors import require_extra
from repertoire.core.outputs import Output, starts_with
from repertoire.library.policy import Policy
from repertoire.tasks.adapter import Adapter
from repertoire.tasks.observations import Field, field_name

if TYPE_CHECKING:
    from repertoire.library.onnx_graph import Graph, Value

# A model's first two fields are the version of the format and the name of its producer.
EXPORT = Output("an exported policy", starts_with(rb"\x08.\x12\x0arepertoire"))


def to_onnx(policy: Policy, task: str = "", *, flag: bool = False) -> bytes:
    """The inputs are `observation`, or `observation.KEY` per field; the output is `action`.

    With `flag`, a second output `valid` says whether each row was finite and inside its space.
    """
    require_extra("onnx", "onnx")
    from repertoire.library.onnx_graph import Graph

    xp, adapter = Graph(), policy.adapter
    features, actions = _features(xp, adapter), adapter.actions
    # Zero for a usable row and NaN for any other, since rectifiers and clipping would hide a NaN.
    poison = xp.astype(xp.sum(features * 0, axis=1, keepdims=True), np.float32)
    outputs = policy.network(_inputs(xp, adapter, features))["policy"]
    if actions.discrete:
        chosen = _discrete(xp, adapter, outputs + xp.gumbel(outputs) if policy.sampled else outputs)
    else:
        chosen = _continuous(xp, adapter, xp.tanh(outputs) if policy.squashed else outputs, poison)
    results = {"action": xp.astype(xp.reshape(chosen, (-1, *actions.shape)), actions.dtype)}
    if flag:
        results["valid"] = xp.reshape(xp.equal(poison, 0), (-1,))
    return xp.finish(results, _metadata(policy, task))


def _features(xp: "Graph", adapter: Adapter) -> "Value":
    layout, precision = adapter.observations, adapter.scaling.shift.dtype
    frames = (layout.frames,) * (layout.frames > 1)
    given = [xp.input(field_name(f.path), frames + f.shape, f.dtype) for f in layout.fields]
    parts = [
        _encoded(xp, field, xp.take(values, [frame], axis=1) if frames else values, precision)
        for frame in range(layout.frames)
        for field, values in zip(layout.fields, given, strict=True)
    ]
    return xp.concat(parts, axis=1)


def _encoded(xp: "Graph", field: Field, given: "Value", precision: np.dtype) -> "Value":
    shape = -1, int(np.prod(field.shape))
    if not field.categories:
        return xp.reshape(xp.astype(given, precision), shape)
    entries = np.repeat(np.arange(len(field.categories)), field.categories)
    values = [s + v for s, n in zip(field.starts, field.categories, strict=True) for v in range(n)]
    repeated = xp.take(xp.reshape(xp.astype(given, np.int64), shape), entries, axis=1)
    one_hot = xp.astype(xp.equal(repeated, values), precision)
    is_inside = xp.equal(xp.sum(one_hot, axis=1, keepdims=True), len(field.categories))
    return xp.where(is_inside, one_hot, np.nan)


def _inputs(xp: "Graph", adapter: Adapter, features: "Value") -> "Value":
    if adapter.picture:
        parts, others = [adapter.gather.pixels(features)], adapter.gather.others
        if len(others):
            parts.append(adapter.scaling.of_features(others)(xp.take(features, others, axis=1)))
    else:
        parts = [adapter.scaling(features)]
    if len(adapter.suffix):
        # Multiplying a column by zero gives the constant part a batch dimension.
        parts.append(parts[0][:, :1] * 0 + adapter.suffix)
    return xp.concat(parts, axis=1)


def _discrete(xp: "Graph", adapter: Adapter, outputs: "Value") -> "Value":
    layout, allowed = adapter.actions, adapter.allowed
    if layout.masked:
        count = int(layout.choices.sum())
        mask = xp.optional_input("action_mask", np.ones((1, count), bool))
        places = np.minimum(np.cumsum(allowed) - 1, count - 1)
        outputs = xp.where(xp.take(mask, places, axis=1), outputs, -np.inf)
    logits = xp.where(xp.constant(allowed), xp.reshape(outputs, (-1, *allowed.shape)), -np.inf)
    return xp.argmax(logits, axis=-1)[:, : layout.entries] + layout.low


def _continuous(xp: "Graph", adapter: Adapter, outputs: "Value", poison: "Value") -> "Value":
    layout = adapter.actions
    precision = np.promote_types(layout.dtype, np.float32)
    share = (xp.astype(xp.clip(outputs[:, : layout.entries], -1, 1), precision) + 1) / 2
    value = xp.clip((share * -1 + 1) * layout.low + share * layout.high, layout.low, layout.high)
    return value + xp.astype(poison, precision)


def _metadata(policy: Policy, task: str) -> dict[str, str]:
    layout, actions = policy.adapter.observations, policy.adapter.actions
    fields = {field_name(f.path): {"shape": f.shape, "dtype": f.dtype} for f in layout.fields}
    bounds = {"low": actions.low.tolist(), "high": actions.high.tolist()}
    return {
        "task": task,
        "observation_space": json.dumps(fields),
        "action_space": json.dumps({"shape": actions.shape, "dtype": actions.dtype} | bounds),
        "frames": str(layout.frames),
        "action_steps": str(policy.action_steps),
        "sampled": json.dumps(policy.sampled),
        "version": __version__,
    }
