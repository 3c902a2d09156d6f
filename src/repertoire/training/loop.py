"""The lifelong loop: an agent meets the tasks in order, and can stop and resume anywhere."""

import contextlib
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from repertoire.agent.core import AgentCore
from repertoire.collectors.base import Collector, new_state, open_collector
from repertoire.core.checkpoint import Checkpoint
from repertoire.core.seeds import stream, training_seed
from repertoire.events import Callback, Event, NoticeEvent
from repertoire.library.library import Library
from repertoire.library.manifest import Manifest
from repertoire.methods.base import CurrentTask
from repertoire.networks.mlp import AbstractStored
from repertoire.tasks.episodes import Arena, Episodes
from repertoire.tasks.profile import first_features, scoring_of
from repertoire.training.evaluator import Evaluator
from repertoire.training.job import Job
from repertoire.training.migration import read_checkpoint
from repertoire.training.recorders import TableRecorder, TensorBoardRecorder
from repertoire.training.start import begin
from repertoire.training.state import EnvironmentState
from repertoire.training.until import Until

CHECKPOINT_SECONDS = 30.0


class Lifelong:
    """Feeds an agent rollouts for each task's budget, has it evaluated, and saves checkpoints."""

    def __init__(self, job: Job, listen: Callback = lambda event: None) -> None:
        """Start the job, or take it up from its checkpoint."""
        self.job, self.record = job, job.record.model_copy(deep=True)
        self.protocol, self.seed = job.record.protocol, job.record.seed
        self.tasks = [each.task.for_seed(self.seed) for each in job.tasks]
        self.checkpoint = Checkpoint(job.folder.checkpoint)
        self.index = 0
        self._environments: EnvironmentState | None = None
        self._saved_at = time.monotonic()

        saved = read_checkpoint(self.checkpoint, job)
        self.library = self._open_library(saved)
        self.agent = AgentCore(job.design, self.library, self.seed, len(self.tasks), self._emit)
        self._evaluator = Evaluator(job, self.tasks, self.agent, self._notice)
        # Apart from the evaluator's, so that nothing an evaluation leaves behind reaches training.
        self._validation = Arena()
        if saved:
            self.index, self._environments = saved["index"], saved["environments"]
            self.record.outcome = self.record.outcome.model_validate(saved["outcome"])
            self.agent.set_state(saved["agent"])
        sizes = saved["tables"] if saved else {}
        self._tables = TableRecorder(job.folder, job.design.columns, sizes, self._step)
        self._listeners: list[Callback] = [self._tables, listen]
        self.record.outcome.status = "running"
        self.library.save()
        job.folder.write_record(self.record)

    def run(self, should_stop: Callable[[], bool] = lambda: False) -> bool:
        """Train to the end, and return True; or until `should_stop`, and return False."""
        with self._tensorboard(), contextlib.closing(self._evaluator):
            while self.index < len(self.tasks):
                if not self._train_task(should_stop):
                    return False
                self._leave_task()
        self._finish()
        return True

    @property
    def _name(self) -> str:
        return self.tasks[self.index].name

    @property
    def _start(self) -> int:
        return sum(task.steps for task in self.protocol.tasks[: self.index])

    @property
    def _step(self) -> int:
        return self._start + (self.agent.progress.step if self.agent.in_task else 0)

    def _open_library(self, saved: dict[str, Any] | None) -> Library:
        job, path = self.job, self.job.folder.library
        if saved:
            kept = Library(path, Manifest.model_validate_json(saved["library"]))
            kept.verify()
            return kept
        if library := begin(job):
            self.record.outcome.stored_bytes = -library.size()
        else:
            library = Library(path, job.design.new_manifest(job.tasks[0].adapter.sizes))
        library.manifest.growing = True
        return library

    @contextlib.contextmanager
    def _tensorboard(self) -> Iterator[None]:
        if not self.job.tensorboard:
            yield
            return
        recorder = TensorBoardRecorder(self.job.folder.tensorboard, self._step)
        self._listeners.append(recorder)
        with contextlib.closing(recorder):
            yield

    def _train_task(self, should_stop: Callable[[], bool]) -> bool:
        environments = self._environments = self._environments or self._begin_task()
        with self._collectors(environments) as collectors:
            while self.agent.progress.step < self.agent.progress.task.steps:
                if should_stop():
                    self.record.outcome.status = "stopped"
                    self._save()
                    return False
                if time.monotonic() - self._saved_at >= CHECKPOINT_SECONDS:
                    self._save()
                self._advance(environments, collectors)
        return True

    def _begin_task(self) -> EnvironmentState:
        job, task, checked = self.job, self.tasks[self.index], self.job.tasks[self.index]
        # A task that follows the seed was checked on another seed's layout.
        first = (
            first_features(task) if checked.task.kwargs_for_seed else checked.survey.first_features
        )
        # The command has shown these already.
        self.record.outcome.notices += checked.cautions
        current = CurrentTask(
            task.name,
            self.index,
            self.protocol.tasks[self.index].steps,
            checked.adapter,
            scoring_of(task, checked.survey, self.protocol.eval_max_steps),
            checked.adapter.inputs(first[None]),
        )
        active = job.design.schedule.active(self.index)
        rng = stream(self.seed, "learner", task.name)
        lanes = job.design.learner_settings.lanes
        tables = job.design.learner.traits.tables and not self.protocol.training_episode_steps
        states = [
            new_state(lanes, rng, tabular=tables and job.tasks[n].survey.tabular) for n in active
        ]
        earlier = [self.library.details(self.tasks[n].name).adapter for n in active[:-1]]
        self.agent.begin_task(current, earlier, self._start, rng)
        return EnvironmentState(states, stream(self.seed, "validation", task.name))

    @contextlib.contextmanager
    def _collectors(self, environments: EnvironmentState) -> Iterator[dict[int, Collector]]:
        """A collector for each active task, by the label of its adapter."""
        design, collectors = self.job.design, dict[int, Collector]()
        tasks = [self.tasks[number] for number in design.schedule.active(self.index)]
        active = zip(tasks, self.agent.progress.active, environments.collectors, strict=True)
        with contextlib.ExitStack() as stack:
            stack.callback(self._validation.close)
            for task, adapter, state in active:
                trained = task.truncated(self.protocol.training_episode_steps)
                collector = open_collector(trained, adapter, design.learner_settings.lanes, state)
                collectors[adapter.label] = stack.enter_context(contextlib.closing(collector))
                if collector.restarted:
                    self._notice(
                        f"Task {task.name!r} did not repeat itself from the same seed and actions, "
                        "so an episode was restarted on resuming. Results may differ from an "
                        "unbroken run's."
                    )
            yield collectors

    def _advance(self, environments: EnvironmentState, collectors: dict[int, Collector]) -> None:
        """Spend one iteration's steps, on training or on paying for validation."""
        progress, steps = self.agent.progress, self.job.design.learner_settings.iteration_steps
        before, retrieval = progress.step, progress.retrieval
        if environments.unpaid_validation > 0:
            environments.unpaid_validation -= steps
            progress.step += steps
        elif environments.until.confirmed:
            # The curve goes on to the end of the budget, with the policy that will be stored.
            self.record.outcome.task_steps.setdefault(self._name, before)
            progress.step += steps
        else:
            self._iterate(collectors)
            self._try_to_confirm(environments.until)
        every = self.protocol.tasks[self.index].eval_every
        if progress.step >= progress.task.steps:
            if progress.retrieval is retrieval:
                self.agent.report_retrieval(whole=True)
        elif progress.step // every > before // every:
            self._evaluator.current(final=environments.until.confirmed)
            if self.protocol.eval_earlier == "always":
                self._evaluator.earlier(stored=False)

    def _iterate(self, collectors: dict[int, Collector]) -> None:
        agent, before, turn = self.agent, self.agent.progress.step, None
        while turn is None:
            behaviours = agent.behaviours()
            turn = agent.learn([collectors[b.adapter.label].collect(b) for b in behaviours])
        if len(paid := np.flatnonzero(turn.experience.rewards > 0)):
            self.record.outcome.first_reward.setdefault(self._name, before + int(paid[0]) + 1)
        agent.take_turn(turn, self._validate, self._trial)

    def _try_to_confirm(self, until: Until) -> None:
        agent, progress = self.agent, self.agent.progress
        if self.protocol.until is None:
            return
        until.attempt(
            self.protocol.until,
            progress.task.scoring,
            progress.step,
            lambda episodes: self._validate(agent.trainee.policy(), episodes),
            self.protocol.eval_episodes,
        )
        if until.confirmed:
            agent.method.finish_task()

    def _validate(self, stored: AbstractStored, episodes: int) -> Episodes | None:
        assert self._environments is not None
        return self._play(stored, episodes, self._environments.validation_rng)

    def _trial(self, stored: AbstractStored, episodes: int) -> Episodes | None:
        return self._play(stored, episodes, stream(self.seed, "trial", self._name))

    def _play(
        self, stored: AbstractStored, episodes: int, rng: np.random.Generator
    ) -> Episodes | None:
        """Greedy episodes that the budget pays for. None if it cannot."""
        progress, environments = self.agent.progress, self._environments
        assert environments is not None
        left = progress.task.steps - progress.step - environments.unpaid_validation
        affordable, cap = left // episodes, self.protocol.eval_max_steps
        seeds = [training_seed(rng) for _ in range(episodes)]
        policy = self.agent.acting(stored, progress.task.adapter)
        played = self._validation.play(self.tasks[self.index], policy, seeds, min(affordable, cap))
        environments.unpaid_validation += int(played.lengths.sum())
        return None if played.cut_short.any() and affordable < cap else played

    def _leave_task(self) -> None:
        assert self._environments is not None
        if not (ended_early := self._environments.until.confirmed):
            self.agent.method.finish_task()
        outcome = self._evaluator.current(final=ended_early)
        silent = not self.job.tasks[self.index].survey.reports_success
        if silent and self.agent.progress.task.scoring.success and not outcome.score:
            self._notice(
                f'Task {self._name!r}: It reported neither info["success"] nor info["is_success"] '
                "in a random trial, and no episode succeeded at the end. If it never reports "
                "them, its score of 0 says nothing: use `score: [low, high]`."
            )
        earlier = [task.name for task in self.tasks[: self.index]]
        trial = self._evaluator.trial(self.index)
        self.agent.store(earlier, trial, outcome.score, outcome.mean_return)
        if prior := self._evaluator.best_prior():
            self.record.outcome.best_prior[self._name] = prior.mean_return
            self.record.outcome.best_prior_score[self._name] = prior.score
        if self.protocol.eval_earlier != "run_end" or self.index == len(self.tasks) - 1:
            self._evaluator.earlier(stored=True)
        self._count_time()
        self.agent.end_task()
        self.index, self._environments = self.index + 1, None
        self._save()

    def _emit(self, event: Event) -> None:
        for listen in self._listeners:
            listen(event)

    def _notice(self, text: str) -> None:
        if text not in self.record.outcome.notices:
            self.record.outcome.notices.append(text)
            self.agent.emit(NoticeEvent, text=text)

    def _count_time(self) -> None:
        outcome, now = self.record.outcome, time.monotonic()
        spent, self._saved_at = now - self._saved_at, now
        outcome.seconds += spent
        if self.agent.in_task:
            outcome.task_seconds[self._name] = outcome.task_seconds.get(self._name, 0) + spent

    def _save(self) -> None:
        """The one point at which a run's state, tables and library are known to agree."""
        self._count_time()
        self.checkpoint.save(
            {
                "index": self.index,
                "agent": self.agent.get_state(),
                "environments": self._environments,
                "library": self.library.manifest.model_dump_json(),
                "tables": self._tables.sync(),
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
