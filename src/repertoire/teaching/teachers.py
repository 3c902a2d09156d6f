"""A user's controller, as a function from features to network actions."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from repertoire.core.errors import InputError, require_extra
from repertoire.tasks.adapter import Adapter
from repertoire.tasks.observations import field_name
from repertoire.tasks.stepping import FAULTS, explain, fault
from repertoire.tasks.task import Task

_ONNX_TYPES = {"float": "float32", "double": "float64"}


class Teacher:
    def __init__(self, task: Task, adapter: Adapter) -> None:
        self._name, self._adapter = task.name, adapter
        source = task.loaded_teacher()
        self._act: Callable[[Any], Any]
        if isinstance(source, Path):
            self._act = _from_onnx(source, adapter)
        elif hasattr(source, "predict"):
            self._act = lambda observation: source.predict(observation, deterministic=True)[0]
        else:
            self._act = source

    def __call__(self, features: np.ndarray) -> np.ndarray:
        """(rows, entries) for (rows, features). It is shown one observation at a time."""
        adapter = self._adapter
        try:
            given = [self._act(adapter.observations.decode(row)) for row in features]
            # A model's `predict` returns a pair, which a function often passes on.
            actions = [each[0] if _has_no_state(each) else each for each in given]
            taken = adapter.pad_actions(adapter.actions.from_environment(actions))
            legal = adapter.legal(features)
            if legal is not None and not np.take_along_axis(legal, taken[..., None], -1).all():
                raise InputError("it chose an action that the mask forbids")
        except FAULTS as error:
            raise fault(self._name, "its teacher", error)  # noqa: B904
        return taken


def _has_no_state(result: Any) -> bool:
    return isinstance(result, tuple) and len(result) == 2 and result[1] is None


def _from_onnx(path: Path, adapter: Adapter) -> Callable[[Any], Any]:
    if not path.is_file():
        raise InputError(f"there is no file {path}")
    if path.suffix.lower() != ".onnx":
        raise InputError(
            f"{path} is not an ONNX file, and Repertoire never unpickles a model. Export it, or "
            "load it in a module of your own and name it as module:model"
        )
    require_extra("onnx", "onnxruntime")
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    try:
        session = onnxruntime.InferenceSession(path.read_bytes(), options, ["CPUExecutionProvider"])
    except Exception as error:
        raise InputError(f"{path} cannot be read: {explain(error)}") from None
    inputs = [each for each in session.get_inputs() if each.type.startswith("tensor")]
    fields = adapter.observations.fields
    named = {name: f for f in fields for name in (field_name(f.path), *map(str, f.path[-1:]))}
    if len(inputs) == len(fields) == 1:
        named[inputs[0].name] = fields[0]
    if missing := [each.name for each in inputs if each.name not in named]:
        raise InputError(f"{path} has an input {missing[0]!r}, which no field is named after")

    def act(observation: Any) -> Any:
        feed = {}
        for each in inputs:
            kind = each.type.removeprefix("tensor(").removesuffix(")")
            feed[each.name] = np.array(
                [named[each.name].pick(observation)], _ONNX_TYPES.get(kind, kind)
            )
        return session.run(None, feed)[0][0]

    return act
