"""Reading a run's checkpoint, in whichever format it was saved."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from repertoire.agent.core import Progress
from repertoire.core.checkpoint import Checkpoint
from repertoire.learners.model import AbstractModel, Models
from repertoire.learners.ppo.behaviour import Quiet
from repertoire.learners.ppo.learner import PPOState
from repertoire.learners.sac.learner import SACState
from repertoire.library.library import Library
from repertoire.library.manifest import Manifest
from repertoire.methods.aids.guard import Validated, ValidationBudget
from repertoire.methods.aids.payoff import Payoff
from repertoire.methods.aids.state import AidState
from repertoire.methods.base import CurrentTask, Retrieval
from repertoire.methods.baselines.mask_lc import MaskLC
from repertoire.methods.baselines.mixture import Mixture
from repertoire.methods.baselines.mosaic import Mosaic
from repertoire.methods.dense import DenseModel
from repertoire.methods.masked import BlendedModel
from repertoire.methods.parts.abstaining import Relevance
from repertoire.methods.parts.composition import Composition
from repertoire.methods.reuse import Reuse
from repertoire.networks.masks import Mask
from repertoire.networks.mlp import MLP
from repertoire.training.job import Job
from repertoire.training.state import EnvironmentState

State = dict[str, Any]


def read_checkpoint(checkpoint: Checkpoint, job: Job) -> State | None:
    header = checkpoint.header()
    if header is None or header["format"] > 1:
        return checkpoint.load()
    saved = checkpoint.load(_FORMAT_1_RECORDS)
    assert saved is not None
    return _from_format_1(saved, job)


def _from_format_1(saved: State, job: Job) -> State:
    """There the learner held the environments, and aids and parts were a method's attributes."""
    task, method, (learner, lanes) = saved.pop("task"), saved.pop("method"), _learner(saved)
    agent = {
        "progress": _progress(task, saved, job) if task else None,
        "aids": _take_aids(method) if job.design.aids and "guard" in method else None,
        "method": _with_parts(method, job),
        "learner": learner,
    }
    environments = EnvironmentState(lanes, task.validation_rng, task.owed) if task else None
    return saved | {"agent": agent, "environments": environments}


def _learner(saved: State) -> tuple[Any, list[Any]]:
    return saved.pop("learner") or (None, [])


def _progress(task: SimpleNamespace, saved: State, job: Job) -> Progress:
    index, records = saved["index"], job.record.protocol.tasks
    library = Library(job.folder.library, Manifest.model_validate_json(saved["library"]))
    earlier = [
        library.details(records[n].name).adapter for n in job.design.schedule.active(index)[:-1]
    ]
    name, steps = records[index].name, records[index].steps
    return Progress(
        CurrentTask(name, index, steps, task.adapter, task.scoring, task.first_inputs),
        active=[*earlier, task.adapter],
        start=sum(record.steps for record in records[:index]),
        step=task.step,
        iterations=task.iterations,
        retrieval=Retrieval(*task.retrieval) if task.retrieval else None,
    )


def _take_aids(method: State) -> AidState:
    take = method.pop
    validation = ValidationBudget(
        spent=take("validation_steps"),
        latest=take("validated_at"),
        closed=take("closed"),
        longest=take("longest"),
        lengths=take("lengths"),
    )
    parts = {name: take(name) for name in ("novelty", "payoff", "rehearsal", "guard", "redraws")}
    return AidState(rng=take("aid_rng"), validation=validation, **parts)


def _with_parts(method: State, job: Job) -> State:
    cls = job.design.method
    if issubclass(cls, Reuse) and "shares" in method:
        method["composition"] = Composition(method.pop("shares"), method.pop("mixed", []))
        method["selection"] = Relevance(method.pop("relevant")) if "relevant" in method else None
    elif issubclass(cls, MaskLC | Mosaic):
        method["mixture"] = Mixture(method.pop("sources"), method.pop("critic_scores"))
    return method


def _ppo_state(lanes: list[Any], uneventful: int = 0, sparse: bool = False, **same: Any) -> Any:
    return PPOState(quiet=Quiet(uneventful, sparse), **same), lanes


def _sac_state(lanes: list[Any], **same: Any) -> Any:
    return SACState(**same), lanes


def _validated(policy: Mask | MLP, **same: Any) -> Validated:
    """Format 1 kept only the policy, so it gets an actor that stores as exactly that."""
    actor: AbstractModel
    if isinstance(policy, Mask):
        trainable = {"scores": policy.scores, "norm": policy.norm}
        actor = BlendedModel.alone(trainable, policy.backbone, normalise=False)
    else:
        actor = DenseModel.of(policy)
    return Validated(policy, models=Models(actor=actor), **same)


_FORMAT_1_RECORDS: dict[str, Callable[..., Any]] = {
    "TaskState": SimpleNamespace,
    "PPOState": _ppo_state,
    "SACState": _sac_state,
    "Payoff": lambda dry, **same: Payoff(rewardless=dry, **same),
    "Validated": _validated,
}
