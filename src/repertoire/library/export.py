"""A policy as one ONNX model, from the environment's observations to its actions."""

from typing import TYPE_CHECKING

import numpy as np

from repertoire.core.errors import require_extra
from repertoire.core.outputs import Output, starts_with
from repertoire.library.policy import Policy
from repertoire.tasks.adapter import Adapter
from repertoire.tasks.observations import Field, field_name

if TYPE_CHECKING:
    from repertoire.library.onnx_graph import Graph, Value

# A model's first two fields are the version of the format and the name of its producer.
EXPORT = Output("an exported policy", starts_with(rb"\x08.\x12\x0arepertoire"))


def to_onnx(policy: Policy) -> bytes:
    """The inputs are `observation`, or `observation.KEY` per field; the output is `action`."""
    require_extra("onnx", "onnx")
    from repertoire.library.onnx_graph import Graph

    xp, adapter = Graph(), policy.adapter
    precision = adapter.scaling.shift.dtype
    fields = [_features(xp, field, precision) for field in adapter.observations.fields]
    inputs = adapter.scaling(xp.concat(fields, axis=1))
    if len(adapter.suffix):
        # Multiplying a column by zero gives the constant part a batch dimension.
        suffix = xp.take(inputs, [0], axis=1) * 0 + adapter.suffix
        inputs = xp.concat([inputs, suffix], axis=1)
    outputs = policy.network(inputs)["policy"]
    actions = _actions(xp, adapter, xp.tanh(outputs) if policy.squashed else outputs)
    shaped = xp.reshape(actions, (-1, *adapter.actions.shape))
    return xp.finish("action", xp.astype(shaped, adapter.actions.dtype))


def _features(xp: "Graph", field: Field, precision: np.dtype) -> "Value":
    given = xp.input(field_name(field.path), field.shape, field.dtype)
    shape = -1, int(np.prod(field.shape))
    if not field.categories:
        return xp.reshape(xp.astype(given, precision), shape)
    entries = np.repeat(np.arange(len(field.categories)), field.categories)
    values = [s + v for s, n in zip(field.starts, field.categories, strict=True) for v in range(n)]
    repeated = xp.take(xp.reshape(xp.astype(given, np.int64), shape), entries, axis=1)
    return xp.astype(xp.equal(repeated, values), precision)


def _actions(xp: "Graph", adapter: Adapter, outputs: "Value") -> "Value":
    layout, own = adapter.actions, np.arange(adapter.actions.entries)
    if layout.discrete:
        logits = xp.reshape(outputs, (-1, *adapter.allowed.shape))
        allowed = xp.where(xp.constant(adapter.allowed), logits, -np.inf)
        return xp.take(xp.argmax(allowed, axis=-1), own, axis=1) + layout.low
    share = (xp.astype(xp.clip(xp.take(outputs, own, axis=1), -1, 1), np.float64) + 1) / 2
    return xp.clip((share * -1 + 1) * layout.low + share * layout.high, layout.low, layout.high)
