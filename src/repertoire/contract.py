"""What every method must do, tried on two tiny tasks with a small network."""

import importlib.util
import itertools
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from repertoire.core.errors import TrainingError
from repertoire.core.settings import merge
from repertoire.evaluation.trials import evaluate
from repertoire.learners.base import learner_class
from repertoire.library.export import to_onnx
from repertoire.library.library import Library
from repertoire.planning.plan import Planner
from repertoire.tasks.curriculum import Curriculum
from repertoire.tasks.probes import Cue, Lamps
from repertoire.tasks.task import Task
from repertoire.training.job import Job
from repertoire.training.loop import Lifelong

LEAST_SCORE = 0.8
_STEPS = 1024
_OBSERVATIONS = np.random.default_rng(0).random((64, 7), np.float32)


def check_contract(
    method: str | type,
    learner: str,
    settings: Mapping[str, Any] | None = None,
    *,
    continuous: bool = False,
) -> Iterator[str]:
    """Yield each promise that the method keeps, and raise a `TrainingError` at one it breaks.

    The actions are discrete if the learner can learn those, unless `continuous` is set.
    """
    cls = learner_class(learner)
    kind = {"continuous": continuous or not cls.traits.discrete}
    tasks = [
        Task(Cue, name="first", kwargs=kind | {"flipped": False}, score=(0, 1), steps=_STEPS),
        Task(Lamps, name="second", kwargs=kind, score=(0, 1), steps=2 * _STEPS),
    ]
    small = {
        "eval_every": 512,
        "observation_scale": 1,
        "learner": {"name": learner, "hidden": [32, 32], "discount": 0.5, **cls.contract_settings},
    }
    planner = Planner(Curriculum(tasks), settings=merge(small, settings or {}))
    with tempfile.TemporaryDirectory() as temporary:
        whole, broken = (
            planner.jobs([method], 0, Path(temporary, name), reference=False)[0]
            for name in ("whole", "broken")
        )
        isolates = _train(whole, None).agent.method.isolates
        rows = whole.folder.evaluations()
        scores = {row.task: row.score or 0 for row in rows if row.task == row.training_task}
        for task, promise in ("first", "learns a probe task"), ("second", "learns a second task"):
            yield _require(scores[task] >= LEAST_SCORE, promise, f"it scored {scores[task]:.2f}")

        # Stopped inside the first task, at the boundary, and in the second task.
        iterations = _STEPS // whole.design.learner_settings.iteration_steps
        _train(broken, iterations // 3)
        _train(broken, iterations - iterations // 3)
        early = _outputs(Library.open(broken.folder.library))
        _train(broken, iterations * 5 // 6)
        _train(broken, None)
        differing = [
            name for name, content in _files(whole).items() if _files(broken).get(name) != content
        ]
        cause = f"{', '.join(differing[:3])} differ. Keep state in attributes, and use self.rng"
        yield _require(not differing, "resumes exactly", cause)

        library = Library.open(whole.folder.library)
        reloaded = {row["task"]: row["return"] for row in evaluate(library)}
        if isolates:
            same = np.array_equal(early, _outputs(library))
            same &= reloaded["first"] == rows[-1].mean_return
            yield _require(
                same, "leaves old tasks bit-identical", "the first task's policy changed"
            )
            yield _require(reloaded["first"] >= LEAST_SCORE, "reloads", "the stored policy fails")
        else:
            yield _require(bool(np.isfinite(_outputs(library)).all()), "reloads", "it gives NaN")
        if importlib.util.find_spec("onnxruntime"):
            yield _require(_exports(library), "exports", "onnxruntime chose other actions")


def _require(kept: bool, promise: str, otherwise: str) -> str:
    if not kept:
        raise TrainingError(f"The method fails the check that it {promise}: {otherwise}.")
    return promise


def _train(job: Job, iterations: int | None) -> Lifelong:
    job.folder.path.mkdir(parents=True, exist_ok=True)
    loop, count = Lifelong(job), itertools.count()
    loop.run(lambda: next(count) == iterations)
    return loop


def _files(job: Job) -> dict[str, bytes]:
    paths = [*job.folder.path.glob("*.csv"), job.folder.library / "library.json"]
    return {path.name: path.read_bytes() for path in sorted(paths)}


def _outputs(library: Library) -> np.ndarray:
    policy = library.policy("first")
    return policy.network(policy.adapter.inputs(_OBSERVATIONS[:, :3]))["policy"]


def _exports(library: Library) -> bool:
    import onnxruntime

    policy = library.policy("second")
    session = onnxruntime.InferenceSession(to_onnx(policy), providers=["CPUExecutionProvider"])
    (actions,) = session.run(None, {"observation": _OBSERVATIONS})
    return np.allclose(actions, [policy(row) for row in _OBSERVATIONS], atol=1e-4)
