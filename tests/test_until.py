"""The setting `until`, which ends a task's training once validation confirms a score."""

import itertools

import numpy as np
import pytest
from envs import Clock
from training import SMALL_FAST, advance, cues, files, plan, train

import repertoire
from repertoire import InputError, Task
from repertoire.runs.tables import read_csv
from repertoire.tasks.episodes import Episodes, Scoring
from repertoire.training.until import Until

LEARNS = {"steps_per_task": 2560, "eval_every": 256, "eval_episodes": 10, "observation_scale": 1}
QUICK = {"learner": {"learning_rate": 3e-3, "discount": 0.5}}


def attempt(outcomes, target=0.9):
    """Whether a policy with these successes is confirmed, and how many episodes it has played."""
    until, outcomes = Until(), iter(outcomes)

    def play(count):
        successes = np.array(list(itertools.islice(outcomes, count)), bool)
        return Episodes(np.zeros(count), successes, np.ones(count, int), np.zeros(count, bool))

    until.attempt(target, Scoring(success=True), play, 10)
    return until.confirmed, until.spent


def test_until_ends_training_and_the_curve_goes_on():
    whole, broken = (plan(cues(2), "scratch", LEARNS | QUICK | {"until": 1}, out=o) for o in "ab")
    record = advance(whole).record
    taken = record.outcome.task_steps["t0"]
    trained = [row for row in read_csv(whole.folder.path / "training.csv") if row["task"] == "t0"]
    # The last validation's 36 steps, at least, were paid for.
    assert 64 * len(trained) + 36 <= taken < 1280
    curve = [row for row in whole.folder.evaluations() if row.task == row.training_task == "t0"]
    assert [row.step for row in curve] == list(range(256, 2561, 256))
    assert {row.score for row in curve if row.step >= taken} == {1}
    while advance(broken, 9).record.outcome.status != "finished":
        pass
    assert files(broken) == files(whole)
    tasks = repertoire.report("a")["methods"]["scratch"]["per_task"]
    assert tasks["t0"]["steps"] == {"0": taken}


def test_until_needs_a_score():
    with pytest.raises(InputError, match="`until` needs a score, and task 'Clock' has none"):
        plan([Task(Clock)], settings={"until": 0.9})


@pytest.mark.parametrize(
    ("outcomes", "expected"),
    [
        ([1, 0], (False, 2)),
        ([1, 1] + [0] * 3 + [1] * 27, (True, 32)),
        ([1, 1] + [1] * 26 + [0] * 4, (False, 32)),
        ([1, 1] + [0] * 4, (False, 6)),
    ],
)
def test_success_is_confirmed_on_thrice_the_episodes_unless_too_many_fail(outcomes, expected):
    assert attempt(outcomes) == expected


def test_an_attempt_pays_for_no_step_after_a_success():
    task = Task(Clock, kwargs={"length": 500, "ending": "truncated"}, score="success")
    loop = train([task], "scratch", {"until": 1, "steps_per_task": 6400})
    # One iteration trains, and another pays for 8 episodes of 2 steps.
    assert loop.record.outcome.task_steps == {"Clock": 128}
    assert loop.library.entry("Clock").mean_return == 500


def test_the_policy_in_training_is_tested_once_the_validated_one_has_failed():
    job = plan(cues(1), "audition-scratch", LEARNS | QUICK, base=SMALL_FAST)
    agent = advance(job, 30).agent
    aided, guard = agent.aided, agent.aided.state.guard
    flattered, guard.regressed = guard.kept.policy, True
    assert aided.contender() is flattered
    aided.settle(None, 0)
    assert aided.contender() is not flattered
    assert aided.policy() is flattered
    aided.settle(Episodes(*np.ones((4, 2))), 0)
    assert aided.policy() is not flattered
    assert guard.trail[-1] == {"step": 0, "decision": "confirmed", "score": 1}
