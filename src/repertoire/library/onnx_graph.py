"""An array namespace that records an ONNX graph, so that networks export by being called."""

import operator
from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np
import onnx
from onnx import helper, numpy_helper

_OPSET, _IR_VERSION = 18, 8


class Value:
    """A tensor in the graph. `example` has its type and, for one row, its shape."""

    def __init__(self, graph: "Graph", name: str, example: np.ndarray) -> None:
        self.graph, self.name, self.example = graph, name, example
        self.shape, self.dtype = example.shape, example.dtype

    def __array_namespace__(self) -> "Graph":
        return self.graph

    def astype(self, dtype: Any) -> "Value":
        return self.graph.astype(self, dtype)

    def __getitem__(self, index: tuple[slice, slice]) -> "Value":
        """Some columns of every row."""
        start, stop, _ = index[1].indices(self.shape[1])
        bounds = (self.graph.constant([each], np.int64) for each in (start, stop, 1))
        return self.graph.node("Slice", lambda a, *_: a[index], self, *bounds)

    def _binary(self, kind: str, compute: Callable[..., Any], other: Any) -> "Value":
        return self.graph.node(kind, compute, self, self.graph.like(other, self))

    def __add__(self, other: Any) -> "Value":
        return self._binary("Add", operator.add, other)

    def __sub__(self, other: Any) -> "Value":
        return self._binary("Sub", operator.sub, other)

    def __mul__(self, other: Any) -> "Value":
        return self._binary("Mul", operator.mul, other)

    def __truediv__(self, other: Any) -> "Value":
        return self._binary("Div", operator.truediv, other)

    def __matmul__(self, other: Any) -> "Value":
        return self._binary("MatMul", operator.matmul, other)

    def __gt__(self, other: Any) -> "Value":
        return self._binary("Greater", operator.gt, other)


class Graph:
    def __init__(self) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []
        self._inputs: list[onnx.ValueInfoProto] = []

    def input(self, name: str, shape: tuple[int, ...], dtype: str) -> Value:
        value = Value(self, name, np.zeros((1, *shape), dtype))
        self._inputs.append(_signature(name, value.example))
        return value

    def optional_input(self, name: str, default: np.ndarray) -> Value:
        """An input that a caller may leave out. `default` has one row."""
        kind = helper.make_optional_type_proto(_signature(name, default).type)
        self._inputs.append(helper.make_value_info(name, kind))
        sources = {
            "then_branch": ("OptionalGetElement", name),
            "else_branch": ("Identity", self.constant(default).name),
        }
        branches = {
            key: helper.make_graph(
                [helper.make_node(step, [source], [key])], key, [], [_signature(key, default)]
            )
            for key, (step, source) in sources.items()
        }
        is_given = self.node("OptionalHasElement", np.any, Value(self, name, default))
        return self.node("If", lambda _: default, is_given, **branches)

    def constant(self, values: Any, dtype: Any = None) -> Value:
        value = Value(self, f"constant{len(self._constants)}", np.asarray(values, dtype))
        self._constants.append(numpy_helper.from_array(value.example, value.name))
        return value

    def like(self, values: Any, other: Value) -> Value:
        return values if isinstance(values, Value) else self.constant(values, other.example.dtype)

    def node(self, kind: str, compute: Callable[..., Any], *inputs: Value, **options: Any) -> Value:
        """Add an operator. `compute` does to the examples what it does, for the result's shape."""
        name = f"{kind}{len(self._nodes)}"
        self._nodes.append(helper.make_node(kind, [v.name for v in inputs], [name], **options))
        with np.errstate(all="ignore"):
            return Value(self, name, np.asarray(compute(*(value.example for value in inputs))))

    def finish(self, results: dict[str, Value], metadata: dict[str, str]) -> bytes:
        self._nodes += [helper.make_node("Identity", [v.name], [n]) for n, v in results.items()]
        outputs = [_signature(name, value.example) for name, value in results.items()]
        graph = helper.make_graph(self._nodes, "policy", self._inputs, outputs, self._constants)
        opsets = [helper.make_opsetid("", _OPSET)]
        model = helper.make_model(
            graph, opset_imports=opsets, ir_version=_IR_VERSION, producer_name="repertoire"
        )
        helper.set_model_props(model, metadata)
        onnx.checker.check_model(model, full_check=True)
        return model.SerializeToString()

    def asinh(self, x: Value) -> Value:
        return self.node("Asinh", np.asinh, x)

    def tanh(self, x: Value) -> Value:
        return self.node("Tanh", np.tanh, x)

    def exp(self, x: Value) -> Value:
        return self.node("Exp", np.exp, x)

    def gumbel(self, like: Value) -> Value:
        uniform = self.node("RandomUniformLike", np.ones_like, like, low=1e-30)
        return self.node("Log", np.log, self.node("Log", np.log, uniform) * -1) * -1

    def sqrt(self, x: Value) -> Value:
        return self.node("Sqrt", np.sqrt, x)

    def equal(self, x: Value, other: Any) -> Value:
        return self.node("Equal", np.equal, x, self.like(other, x))

    def clip(self, x: Value, low: Any, high: Any) -> Value:
        raised = self.node("Max", np.maximum, x, self.like(low, x))
        return self.node("Min", np.minimum, raised, self.like(high, x))

    def where(self, condition: Value, x: Value, otherwise: Any) -> Value:
        return self.node("Where", np.where, condition, x, self.like(otherwise, x))

    def astype(self, x: Value, dtype: Any) -> Value:
        kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        return self.node("Cast", lambda a: a.astype(dtype), x, to=kind)

    def reshape(self, x: Value, shape: Sequence[int]) -> Value:
        return self.node("Reshape", np.reshape, x, self.constant(shape, np.int64))

    def expand_dims(self, x: Value, axis: int) -> Value:
        axes = self.constant([axis], np.int64)
        return self.node("Unsqueeze", lambda a, _: np.expand_dims(a, axis), x, axes)

    def take(self, x: Value, index: Any, axis: int, mode: Literal["clip"] | None = None) -> Value:
        chosen = self.constant(np.clip(index, 0, x.shape[axis] - 1) if mode else index, np.int64)
        return self.node("Gather", lambda a, i: np.take(a, i, axis), x, chosen, axis=axis)

    def concat(self, parts: Sequence[Value], axis: int) -> Value:
        return self.node("Concat", lambda *arrays: np.concat(arrays, axis), *parts, axis=axis)

    def argmax(self, x: Value, axis: int) -> Value:
        return self.node("ArgMax", lambda a: a.argmax(axis), x, axis=axis, keepdims=0)

    def sum(self, x: Value, axis: int, keepdims: bool = False) -> Value:
        return self._reduce("ReduceSum", x, axis, keepdims)

    def mean(self, x: Value, axis: int, keepdims: bool = False) -> Value:
        return self._reduce("ReduceMean", x, axis, keepdims)

    def max(self, x: Value, axis: int, keepdims: bool = False) -> Value:
        return self._reduce("ReduceMax", x, axis, keepdims)

    def _reduce(self, kind: str, x: Value, axis: int, keep: bool) -> Value:
        axes = self.constant([axis], np.int64)
        return self.node(kind, lambda a, _: a.max(axis, keepdims=keep), x, axes, keepdims=int(keep))


def _signature(name: str, example: np.ndarray) -> onnx.ValueInfoProto:
    kind = helper.np_dtype_to_tensor_dtype(example.dtype)
    return helper.make_tensor_value_info(name, kind, ["batch", *example.shape[1:]])
