import dataclasses

import jax
import numpy as np
import pytest
from training import SMALL, advance, cues, files, plan, train

from repertoire import Task
from repertoire.methods.aids.chance import Chance
from repertoire.methods.aids.guard import has_regressed
from repertoire.methods.aids.novelty import Novelty
from repertoire.methods.aids.payoff import Payoff
from repertoire.methods.aids.rehearsal import Rehearsal, shortcut
from repertoire.methods.scratch import ScratchPlus
from repertoire.planning.plan import Planner
from repertoire.runs.tables import read_csv
from repertoire.tasks.curriculum_file import load_curriculum
from repertoire.tasks.lanes import Experience

LEARNS = {
    "steps_per_task": 2048,
    "eval_every": 256,
    "observation_scale": 1,
    "learner": {"learning_rate": 3e-3, "discount": 0.5, "anneal": False},
}
SPARSE = {"tasks": "A-D2,A-D3", "steps_per_task": 1280, "method.samples": 16}


def one_lane(seen=None, rewards=None, ends=(), returns=None):
    """Steps from observation n to n + 1, whose action is n."""
    count = len(rewards) if seen is None else len(seen) - 1
    features = np.float32(range(count + 1) if seen is None else seen).reshape(count + 1, 1, -1)
    ended = np.isin(np.arange(count), ends)[:, None]
    rewards = np.reshape(rewards or [0.0] * count, (count, 1))
    returns = rewards if returns is None else np.reshape(returns, (count, 1))
    actions = np.arange(count).reshape(count, 1, 1)
    no = np.zeros_like(ended)
    return Experience(features[:-1], features[1:], actions, rewards, ended, no, returns, no)


def trail(loop, task):
    return [entry["decision"] for entry in loop.library.entry(task).notes["trail"]]


def test_a_constant_penalty_is_a_dry_spell_until_an_episode_ends_early():
    payoff = Payoff()
    for _ in range(3):
        payoff.observe(one_lane(rewards=[-1, -1], ends=[1], returns=[-499, -500]))
    assert (payoff.rewardless, payoff.since) == (3, 0)
    payoff.observe(one_lane(rewards=[-1, -1], ends=[0], returns=[-320, -1]))
    assert (payoff.rewardless, payoff.since, payoff.rate) == (0, 1, 1)


def test_a_pole_that_stays_up_is_not_a_dry_spell():
    payoff = Payoff()
    payoff.observe(one_lane(rewards=[1, 1], ends=[0, 1], returns=[9, 500]))
    for _ in range(5):
        payoff.observe(one_lane(rewards=[1, 1], returns=[100, 101]))
    assert payoff.rewardless == 0


def test_novelty_pays_once_an_episode_and_fades():
    adapter = plan(cues(1), settings={"observation_scale": 1}).tasks[0].adapter
    novelty, (a, b) = Novelty.of(adapter, np.random.default_rng(0)), np.eye(3)[:2]
    assert novelty(one_lane([a, b, a, b]), adapter).ravel().tolist() == [1, 1, 0]
    # The episode goes on into the next rollout, and then another begins.
    assert novelty(one_lane([b, a, b], ends=[0]), adapter).ravel() == pytest.approx([0, 0.5**0.5])


def test_novelty_groups_continuous_observations_by_neighbourhood():
    adapter = plan(["CartPole-v1"], settings={"observation_scale": 1}).tasks[0].adapter
    rng = np.random.default_rng(0)
    novelty, points = Novelty.of(adapter, rng), rng.normal(size=(200, 4))
    here, near, far = (novelty.slots(points + shift, adapter) for shift in (0, 1e-3, 3))
    assert np.mean(here == near) > 0.95
    assert not (here == far).any()


def test_chance_shows_only_when_one_opening_has_two_outcomes():
    def opening(first, following, later=9):
        return one_lane([0, first, following, later], ends=[0])

    chance = Chance()
    for steps in opening(1, 2), opening(3, 4), opening(1, 2, later=8):
        assert not chance.shows_in(steps)
    assert chance.shows_in(opening(1, 5))
    assert chance.shows_in(opening(1, 2))


@pytest.mark.parametrize(
    ("method", "slippery", "rehearses"),
    [("audition", True, False), ("audition", False, True), ("amsc-plus", True, True)],
)
def test_audition_does_not_rehearse_a_lucky_episode(method, slippery, rehearses):
    lake = Task("FrozenLake-v1", kwargs={"is_slippery": slippery, "desc": ["SFG", "HHH"]})
    job = plan([lake], method, {"steps_per_task": 1024, "learner.rollout": 64})
    advance(job)
    imitation = [float(row["extra_loss"]) for row in read_csv(job.folder.path / "training.csv")]
    assert any(imitation) == rehearses


def test_the_rehearsed_episode_has_no_loops():
    features, actions = shortcut(np.float32([[0], [1], [0], [2], [2], [3]]), np.arange(6))
    assert dict(zip(features.ravel(), actions, strict=True)) == {1: 1, 0: 2, 2: 4, 3: 5}


def test_the_best_episode_is_followed_across_rollouts():
    rehearsal = Rehearsal()
    rehearsal.observe(one_lane([0, 1, 2, 3], ends=[0]))
    rehearsal.observe(one_lane([3, 4, 5, 6], rewards=[0, 1, 0.5], ends=[1, 2]))
    assert (rehearsal.best[0].ravel().tolist(), rehearsal.best_return) == ([1, 2, 3, 4], 1)


def test_only_a_fall_beyond_the_noise_is_a_regression():
    assert has_regressed(np.full(3, 0.94), np.ones(3))
    assert not has_regressed(np.full(3, 0.1 + 0.2), np.full(3, 0.3))
    assert not has_regressed(np.array([100.0, 300, 500]), np.array([200.0, 400, 500]))
    assert has_regressed(np.array([9.0, 10, 30]), np.array([200.0, 400, 500]))


class Collapses(ScratchPlus):
    def after_iteration(self, iteration):
        if iteration.number >= 22:
            actor = self.models["actor"]
            self.models["actor"] = actor.with_trainable(
                jax.tree.map(lambda s: -abs(s), actor.trainable)
            )
        return super().after_iteration(iteration)


def test_a_policy_that_collapses_is_rolled_back_and_the_library_says_so():
    settings = LEARNS | {"method.validation_episodes": 16, "method.validation_share": 0.2}
    guarded = train(cues(1), Collapses, settings)
    assert (guarded.library.entry("t0").score, trail(guarded, "t0")[-1]) == (1, "rolled back")
    assert guarded.library.entry("t0").notes["competence"] == 1
    unguarded = train(cues(1), Collapses, settings | {"method.guard": False}, out="unguarded")
    assert unguarded.library.entry("t0").score < 1
    assert unguarded.library.entry("t0").notes["competence"] < 0.8


def test_validation_is_paid_for_from_the_budget():
    loop = train(cues(1), "scratch-plus", LEARNS)
    trained = 64 * len(read_csv(loop.job.folder.path / "training.csv"))
    assert 0 < loop.agent.aided.state.validation.spent <= 2048 - trained < 0.15 * 2048


def test_evaluation_does_not_reach_training():
    jobs = (
        plan(cues(2), "amsc-plus", LEARNS | evaluation, out=str(number))
        for number, evaluation in enumerate([{}, {"eval_every": 64, "eval_episodes": 7}])
    )
    one, other = (files(advance(job).job)["training.csv"] for job in jobs)
    assert one == other


def test_a_failed_task_is_not_offered_as_a_prior():
    tasks = cues(3)
    tasks[0] = dataclasses.replace(tasks[0], score=(0, 100))
    settings = LEARNS | {"method.abstain": False}
    offered = {}
    for least in (0, 0.5):
        loop = train(tasks, f"amsc-plus@least_competence={least}", settings)
        offered[least] = {row.source for row in loop.job.folder.retrievals()}
    assert offered == {0: {"t0", "t1"}, 0.5: {"t1"}}


def test_with_no_relevant_prior_a_task_goes_exactly_as_from_scratch():
    settings = {"tasks": "A-D2,B-D2", "steps_per_task": 1280, "method.redraw_after": 2}
    ours = train("ct28", "amsc-plus@samples=64@least_competence=0", settings)
    reference = train("ct28", "scratch-plus", settings)
    assert "abstaining" in trail(ours, "B-D2")
    masks = (loop.library.entry("B-D2").policy for loop in (ours, reference))
    assert next(masks) == next(masks)


def test_reuse_that_keeps_finding_nothing_is_dropped_for_a_turn():
    label = "amsc-plus@redraw_after=1@least_competence=0@least_similarity=-1@novelty=0"
    loop = train("ct28", label, SPARSE | {"tasks": "A-D2,A-D8"})
    assert trail(loop, "A-D8")[:6] == [
        *("redrawn", "reusing", "redrawn", "abstaining", "redrawn", "reusing")
    ]


def test_the_choice_to_reuse_is_noted_once_even_after_a_validation():
    loop = train(cues(2), "amsc-plus@abstain=false@samples=512@least_competence=0", LEARNS)
    decisions = trail(loop, "t1")
    assert decisions[0] == "kept"
    assert decisions.count("reusing") == 1


def test_layers_learn_their_own_shares_and_retrieval_settles():
    loop = train(cues(2), "amsc-plus@abstain=false@samples=64@per_layer=true", LEARNS)
    last = [row for row in loop.job.folder.mixing() if row.step == 4096 and row.source == "t0"]
    assert len({row.weight for row in last}) == len(last) == 4
    assert len({row.step for row in loop.job.folder.retrievals()}) <= 11


def test_exploring_and_rehearsing_resume_exactly():
    label = "amsc-plus@redraw_after=2@least_competence=0@abstain=false"
    whole, broken = (plan("ct28", label, SPARSE, out=out) for out in ("whole", "broken"))
    training = read_csv(advance(whole).job.folder.path / "training.csv")
    assert any(float(row["extra_loss"]) > 0 for row in training)
    assert any(row["redraws"] != "0" for row in training)
    for _ in range(5):
        advance(broken, 7)
    advance(broken)
    assert files(broken) == files(whole)


def test_the_aids_solve_a_tree_that_scratch_cannot():
    settings = {"tasks": "A-D5", "steps_per_task": 20_480}
    scores = {
        method: train("ct28", method, settings, base={}).library.entry("A-D5").score
        for method in ("scratch", "scratch-plus")
    }
    assert scores == {"scratch": 0, "scratch-plus": 1}


def test_the_reference_has_the_same_aids(tmp_path):
    planner = Planner(load_curriculum("ct8"), settings=SMALL | {"method.rehearsal": 2})
    _, reference = planner.jobs("amsc-plus@novelty=0@temperature=4", 0, tmp_path)
    settings = reference.record.method.settings
    assert reference.record.label == "scratch-plus@novelty=0"
    assert (settings["novelty"], settings["rehearsal"]) == (0, 2)
