"""The lifelong loop: one method meets the tasks in order, and can stop and resume anywhere."""

import contextlib
import math
import shutil
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from repertoire.core.errors import TrainingError
from repertoire.core.records import Record
from repertoire.core.seeds import stream, training_seed
from repertoire.evaluation.trials import Outcome, run_trial
from repertoire.learners.base import ActiveTask, Learner
from repertoire.learners.ppo import PPO
from repertoire.learners.sac import SAC
from repertoire.library.library import Details, Library
from repertoire.library.manifest import Manifest, Trial
from repertoire.library.policy import Policy
from repertoire.methods.base import CurrentTask, Iteration, Retrieval, Setup
from repertoire.networks.mlp import AbstractStored
from repertoire.runs.tables import EvaluationRow
from repertoire.tasks.adapter import Adapter
from repertoire.tasks.episodes import Episodes, Scoring, play
from repertoire.tasks.profile import scoring_of
from repertoire.training.checkpoint import Checkpoint
from repertoire.training.events import Emit, Notice, Status
from repertoire.training.job import Job
from repertoire.training.logs import Logs

CHECKPOINT_SECONDS = 30.0
LEARNERS: dict[str, type[Learner]] = {"ppo": PPO, "sac": SAC}


@dataclass
class TaskState(Record):
    """How far the current task has got."""

    adapter: Adapter
    scoring: Scoring
    first_inputs: np.ndarray
    validation_rng: np.random.Generator
    step: int = 0
    iterations: int = 0
    owed: int = 0
    """Steps of validation that the budget has yet to pay for."""
    retrieval: tuple[Any, ...] | None = None
    priors: dict[str, float] = field(default_factory=dict)
    latest: tuple[float | None, float | None] = (None, None)
    """The last evaluation's score and return."""


class Lifelong:
    def __init__(self, job: Job, emit: Emit = lambda event: None) -> None:
        """Start the job, or take it up from its checkpoint."""
        self.job, self.emit, self.record = job, emit, job.record.model_copy(deep=True)
        self.protocol, self.seed = job.record.protocol, job.record.seed
        self.tasks = [each.task.for_seed(self.seed) for each in job.tasks]
        self.checkpoint = Checkpoint(job.folder.path / "checkpoint")
        self.schedule = job.method.schedule(job.method_settings)
        self.learner = LEARNERS[job.learner.name](job.learner, self.schedule)
        self.index = 0
        self.state: TaskState | None = None
        self._saved_at = time.monotonic()

        saved = self.checkpoint.load()
        self.library = self._open_library(saved)
        architectures = self.learner.architectures(self.library.manifest.sizes)
        setup = Setup(job.learner, architectures, self.library, len(self.tasks), self.seed)
        self.method = job.method(job.method_settings, setup)
        columns = *self.learner.columns, *self.method.columns
        self.logs = Logs(job.folder, columns, saved["tables"] if saved else {})
        if saved:
            self.index, self.state = saved["index"], saved["task"]
            self.record.outcome = self.record.outcome.model_validate(saved["outcome"])
            self.learner.state = saved["learner"]
            self.method.set_state(saved["method"])
        if job.tensorboard:
            self.logs.mirror(job.folder.path / "tensorboard", self._step)
        self.record.outcome.status = "running"
        self.library.save()
        job.folder.write_record(self.record)

    def run(self, should_stop: Callable[[], bool] = lambda: False) -> bool:
        """Train to the end, and return True; or until `should_stop`, and return False."""
        with contextlib.closing(self.logs), contextlib.closing(self.learner):
            while self.index < len(self.tasks):
                state = self._enter_task()
                while state.step < self._budget:
                    if should_stop():
                        self.record.outcome.status = "stopped"
                        self._save()
                        return False
                    if time.monotonic() - self._saved_at >= CHECKPOINT_SECONDS:
                        self._save()
                    self._advance(state)
                self._leave_task(state)
        self._finish()
        return True

    @property
    def _name(self) -> str:
        return self.tasks[self.index].name

    @property
    def _budget(self) -> int:
        return self.protocol.tasks[self.index].steps

    @property
    def _step(self) -> int:
        before = sum(task.steps for task in self.protocol.tasks[: self.index])
        return before + (self.state.step if self.state else 0)

    def _open_library(self, saved: dict[str, Any] | None) -> Library:
        job, path = self.job, self.job.folder.library
        if saved:
            return Library(path, Manifest.model_validate_json(saved["library"]))
        shutil.rmtree(path, ignore_errors=True)
        if job.library:
            library = Library.open(job.library).copy_to(path)
            self.record.outcome.stored_bytes = -library.size()
        else:
            sizes, network = job.tasks[0].adapter.sizes, job.learner.network
            library = Library(
                path, Manifest(learner=job.learner.name, network=network, sizes=sizes)
            )
        library.manifest.growing = True
        return library

    def _enter_task(self) -> TaskState:
        task, checked, is_new = self.tasks[self.index], self.job.tasks[self.index], not self.state
        self.state = state = self.state or TaskState(
            checked.adapter,
            scoring_of(task, checked.survey, self.protocol.eval_max_steps),
            checked.adapter.inputs(checked.survey.first_features[None]),
            stream(self.seed, "validation", task.name),
        )
        self.method.task = CurrentTask(
            task.name, self.index, self._budget, state.adapter, state.scoring, state.first_inputs
        )
        active = [
            ActiveTask(self.tasks[n], self._details(n).adapter, self.job.tasks[n].survey.tabular)
            for n in self.schedule.active(self.index)
        ]
        if is_new:
            # Streams follow the task's name, so methods meet a task with the same luck.
            self.method.rng = stream(self.seed, "method", task.name)
            self.method.begin_task()
            rng = stream(self.seed, "learner", task.name)
            self.learner.begin_task(active, rng, self.method.keeps_optimiser)
        for name in self.learner.open(active):
            self._notice(
                f"Task {name!r} did not repeat itself from the same seed and actions, so an "
                "episode was restarted on resuming. Results may differ from an unbroken run's."
            )
        return state

    def _advance(self, state: TaskState) -> None:
        """Spend one iteration's steps, on training or on paying for validation."""
        before, steps = state.step, self.job.learner.iteration_steps
        state.step += steps
        retrieval = None
        if state.owed > 0:
            state.owed -= steps
        else:
            retrieval = self._train(state, before)
        is_last, is_first = state.step >= self._budget, state.retrieval is None
        if retrieval:
            state.retrieval = tuple(retrieval)
            pairs = zip(retrieval.sources, retrieval.weights, strict=True)
            state.priors = {source: float(weight) for source, weight in pairs if weight > 0}
        if state.retrieval and (retrieval or is_last):
            latest = Retrieval(*state.retrieval)
            self.logs.retrieval(self._step, self._name, latest, whole=is_first or is_last)
        every = self.protocol.tasks[self.index].eval_every
        if not is_last and state.step // every > before // every:
            self._evaluate_current(state)
            if self.protocol.eval_earlier == "always":
                self._evaluate_earlier(self._revised())
        self._report(state)

    def _train(self, state: TaskState, before: int) -> Retrieval | None:
        experience, statistics, rows = self.learner.iterate(self.method)
        for name, value in statistics.items():
            if not math.isfinite(value):
                raise TrainingError(f"Task {self._name!r}, step {state.step}: {name} is {value}.")
        if len(paid := np.flatnonzero(experience.rewards > 0)):
            self.record.outcome.first_reward.setdefault(self._name, before + int(paid[0]) + 1)
        state.iterations += 1
        retrieval = self.method.after_iteration(
            Iteration(
                *(state.iterations, state.step, experience, rows),
                reset_optimiser=self.learner.reset_optimiser,
                update=lambda rows: self.learner.update(self.method, rows),
                validate=lambda stored, episodes: self._validate(state, stored, episodes),
            )
        )
        returns = experience.returns[experience.ended]
        logged = {name: getattr(self.method, name) for name in self.method.columns}
        logged["return"] = returns.mean() if len(returns) else None
        self.logs.training(self._step, self._name, statistics | logged)
        return retrieval

    def _validate(self, state: TaskState, stored: AbstractStored, episodes: int) -> Episodes | None:
        affordable = (self._budget - state.step - state.owed) // episodes
        seeds = [training_seed(state.validation_rng) for _ in range(episodes)]
        policy, cap = self._policy(stored, state.adapter), self.protocol.eval_max_steps
        played = play(self.tasks[self.index], policy, seeds, min(affordable, cap))
        state.owed += int(played.lengths.sum())
        return None if played.cut_short.any() and affordable < cap else played

    def _leave_task(self, state: TaskState) -> None:
        self.learner.close()
        self.method.finish_task()
        outcome = self._evaluate_current(state)
        kept = self.method.store()
        for name, stored in self._revised().items():
            self.library.replace(name, stored)
        self.library.add(
            kept.policy,
            Details(state.adapter, state.scoring, kept.embedding),
            name=self._name,
            method=self.record.label,
            trial=self._trial(self.index),
            score=outcome.score,
            mean_return=outcome.mean_return,
            priors=state.priors,
            notes=kept.notes,
        )
        if self.protocol.eval_earlier != "run_end" or self.index == len(self.tasks) - 1:
            self._evaluate_earlier({})
        self._report(state, task_done=True)
        self._count_time()
        self.index, self.state = self.index + 1, None
        self._save()

    def _revised(self) -> dict[str, AbstractStored]:
        earlier = [task.name for task in self.tasks[: self.index]]
        if self.method.isolates or not earlier:
            return {}
        return dict(zip(earlier, self.method.revise(earlier), strict=True))

    def _evaluate_current(self, state: TaskState) -> Outcome:
        outcome = self._evaluate(self.index, self.method.policy())
        state.latest = outcome.score, outcome.mean_return
        self.logs.mixing(self._step, self._name, self.method.mixing())
        return outcome

    def _evaluate_earlier(self, revised: dict[str, AbstractStored]) -> None:
        for number, task in enumerate(self.tasks[: self.index]):
            self._evaluate(number, revised.get(task.name) or self.library.stored(task.name))

    def _evaluate(self, number: int, stored: AbstractStored) -> Outcome:
        task, details, trial = self.tasks[number], self._details(number), self._trial(number)
        actor = self.method.actor(details.adapter)
        repeats = actor is None and self.job.tasks[number].survey.tabular
        actor = actor or self._policy(stored, details.adapter)
        outcome = run_trial(task, actor, details.scoring, trial, repeats=repeats)
        if outcome.notice:
            self._notice(outcome.notice)
        row = EvaluationRow(self._step, self._name, task.name, outcome.score, outcome.mean_return)
        self.logs.evaluation(row)
        return outcome

    def _policy(self, stored: AbstractStored, adapter: Adapter) -> Policy:
        return Policy(stored, adapter, self.library.manifest.squashes)

    def _details(self, number: int) -> Details:
        if number == self.index and self.state:
            return Details(self.state.adapter, self.state.scoring, None)
        return self.library.details(self.tasks[number].name)

    def _trial(self, number: int) -> Trial:
        return Trial(
            recipe=self.tasks[number].recipe(),
            folder=str(self.job.modules) if self.job.modules else None,
            seed=self.seed,
            episodes=self.protocol.eval_episodes,
            max_steps=self.protocol.eval_max_steps,
        )

    def _report(self, state: TaskState, task_done: bool = False) -> None:
        where = self._name, self.index + 1, self._step
        self.emit(Status(*where, *state.latest, state.priors, task_done))

    def _notice(self, text: str) -> None:
        if text not in self.record.outcome.notices:
            self.record.outcome.notices.append(text)
            self.emit(Notice(text))

    def _count_time(self) -> None:
        outcome, now = self.record.outcome, time.monotonic()
        spent, self._saved_at = now - self._saved_at, now
        outcome.seconds += spent
        if self.state:
            outcome.task_seconds[self._name] = outcome.task_seconds.get(self._name, 0) + spent

    def _save(self) -> None:
        self._count_time()
        self.checkpoint.save(
            {
                "index": self.index,
                "task": self.state,
                "method": self.method.get_state(),
                "learner": self.learner.state,
                "library": self.library.manifest.model_dump_json(),
                "tables": self.logs.sync(),
                "outcome": self.record.outcome.model_dump(),
            }
        )
        self.library.save()
        self.library.prune()
        self.job.folder.write_record(self.record)

    def _finish(self) -> None:
        self.library.manifest.growing = False
        self.library.save()
        self.library.prune()
        self.record.outcome.stored_bytes += self.library.size()
        self.record.outcome.status = "finished"
        self.job.folder.write_record(self.record)
        self.checkpoint.discard()
