"""Scoring an agent's policies during a run. Nothing here reaches its training."""

from collections.abc import Callable, Sequence

from repertoire.agent.core import AgentCore
from repertoire.evaluation.trials import Outcome, run_trial
from repertoire.events import EvaluationEvent, MixingEvent
from repertoire.library.library import Details
from repertoire.library.manifest import Trial
from repertoire.networks.mlp import AbstractStored
from repertoire.tasks.episodes import Arena
from repertoire.tasks.task import Task
from repertoire.training.job import Job


class Evaluator:
    def __init__(
        self, job: Job, tasks: Sequence[Task], agent: AgentCore, notice: Callable[[str], None]
    ) -> None:
        self._job, self._tasks, self._agent, self._notice = job, tasks, agent, notice
        self._arena = Arena(revisits=job.record.protocol.eval_earlier != "run_end")
        self._final: dict[str, tuple[Outcome, Outcome]] = {}

    def close(self) -> None:
        self._arena.close()

    def current(self, *, final: bool = False, sampled: bool = False) -> Outcome:
        """Evaluate the task that is being learned. A `final` policy is played only once."""
        agent, name = self._agent, self._agent.progress.task.name
        known = None if sampled else self._final.get(name)
        outcome, live = known or self._play_current(sampled)
        self._final = {name: (outcome, live)} if final else {}
        self._report(name, outcome)
        if agent.aided:
            self._report(name, live, live=True)
        if mixing := agent.trainee.mixing():
            shares = {k: {s: float(v) for s, v in layer.items()} for k, layer in mixing.items()}
            agent.emit(MixingEvent, shares=shares)
        return outcome

    def earlier(self, *, stored: bool) -> None:
        """Evaluate the finished tasks: as the library has them, or as they act by now."""
        agent, library = self._agent, self._agent.library
        names = [task.name for task in self._tasks[: agent.progress.task.index]]
        revised = {} if stored else agent.revised(names)
        for number, name in enumerate(names):
            policy = revised.get(name) or library.stored(name)
            self._report(
                name, self._play(number, policy, library.details(name), library.entry(name).sampled)
            )

    def best_prior(self) -> Outcome | None:
        """How the task that was just stored goes with its best candidate's policy, untrained."""
        library, task = self._agent.library, self._agent.progress.task
        source = library.entry(task.name).notes.get("best_candidate")
        if source is None or library.details(source).adapter.sizes != task.adapter.sizes:
            return None
        details = Details(task.adapter, task.scoring, None)
        return self._play(task.index, library.stored(source), details)

    def trial(self, number: int) -> Trial:
        job = self._job
        return Trial(
            recipe=self._tasks[number].recipe(),
            folder=str(job.modules) if job.modules else None,
            seed=job.record.seed,
            episodes=job.record.protocol.eval_episodes,
            max_steps=job.record.protocol.eval_max_steps,
        )

    def _play_current(self, sampled: bool) -> tuple[Outcome, Outcome]:
        """The outcome of the policy that counts, and that of the one in training."""
        agent, task = self._agent, self._agent.progress.task
        details = Details(task.adapter, task.scoring, None)
        outcome = self._play(task.index, agent.trainee.policy(), details, sampled)
        if agent.aided and agent.aided.substitute:
            return outcome, self._play(task.index, agent.method.policy(), details, sampled)
        return outcome, outcome

    def _play(
        self, number: int, stored: AbstractStored, details: Details, sampled: bool = False
    ) -> Outcome:
        sampled |= self._job.record.protocol.sample_actions is True
        actor = self._agent.method.actor(details.adapter)
        repeats = actor is None and not sampled and self._job.tasks[number].survey.tabular
        actor = actor or self._agent.acting(stored, details.adapter, sampled)
        task, trial = self._tasks[number], self.trial(number)
        return run_trial(task, actor, details.scoring, trial, repeats=repeats, arena=self._arena)

    def _report(self, task: str, outcome: Outcome, *, live: bool = False) -> None:
        if outcome.notice:
            self._notice(outcome.notice)
        self._agent.emit(
            EvaluationEvent,
            evaluated=task,
            score=outcome.score,
            mean_return=outcome.mean_return,
            live=live,
        )
