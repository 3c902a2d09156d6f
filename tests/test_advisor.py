import re
import shutil

import numpy as np
import pytest
from training import train

import repertoire
from repertoire.experience import ContinualMetaLearner, ExperienceRecord, ExperienceStore
from repertoire.experience.advisor import Advisor, Outlook, split_off_test

QUICK = {"tasks": "A-D2,B-D2,A-D3,A-D4", "steps_per_task": 10_240}


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    folder = tmp_path_factory.mktemp("out")
    for method in ("amsc", "scratch"):
        train("ct28", method, QUICK, base={}, out=folder)
    return folder


def write_store(path, better):
    """Reuse earns 0.3 more than scratch where `better(similarity)`, and 0.3 less elsewhere."""
    store = ExperienceStore(path)
    for number, similarity in enumerate(np.linspace(0, 1, 60).tolist()):
        rewards = {"reuse": 0.8 if better(similarity) else 0.2, "scratch": 0.5}
        store.add(ExperienceRecord(str(number), Outlook(similarity, 1).features, rewards))


def test_a_run_becomes_one_record_for_each_task_that_reused(out, cli):
    assert "3 records added" in cli("experience", "ingest", out)[1]
    records = {record.metadata["task"]: record for record in ExperienceStore("experience.jsonl")}
    methods = repertoire.report(out)["methods"]
    for task, record in records.items():
        aucs = [methods[name]["per_task"][task]["auc"]["0"] for name in ("amsc", "scratch")]
        assert [record.rewards["reuse"], record.rewards["scratch"]] == pytest.approx(aucs)
    unrelated, related = (Outlook.of(records[task].features) for task in ("B-D2", "A-D3"))
    assert unrelated.similarity < 0.5 < related.similarity

    shutil.copytree(out, "copy")
    assert "0 records added to experience.jsonl, and 3" in cli("experience", "ingest", "copy")[1]
    status, printed, _ = cli("experience", "recall", "--similarity", 0.1, "--count", 1)
    assert (status, printed.splitlines()[1].split()[0].endswith("/B-D2")) == (0, True)


def test_a_run_without_its_reference_is_refused(out, cli):
    shutil.copytree(out / "amsc", "alone/amsc")
    status, _, err = cli("experience", "ingest", "alone")
    assert (status, "reference" in err) == (2, True)


def test_update_learns_where_reuse_pays(cli):
    write_store("experience.jsonl", lambda similarity: similarity > 0.7)
    assert cli("experience", "update")[0] == 0
    advisor = Advisor.load("advisor.json")
    assert [advisor.reuses(Outlook(s, 1)) for s in (0.2, 0.6, 0.8)] == [False, False, True]
    printed = cli("experience", "recall", "--similarity", 0.9, "--advisor", "advisor.json")[1]
    assert printed.endswith("Advice: reuse\n")


def test_the_reported_gain_is_on_records_that_played_no_part(cli):
    write_store("experience.jsonl", lambda similarity: similarity > 0.5)
    records = ExperienceStore("experience.jsonl").records
    rest, test = split_off_test(records)
    assert (len(rest) + len(test), 6 <= len(test) <= 18) == (60, True)
    # In a second store, the test records alone say the opposite.
    reversed_store = ExperienceStore("reversed.jsonl")
    for record in records:
        reuse = 1 - record.rewards["reuse"] if record in test else record.rewards["reuse"]
        rewards = {"reuse": reuse, "scratch": 0.5}
        reversed_store.add(ExperienceRecord(record.run_id, record.features, rewards))

    def update(name):
        printed = cli("experience", "update", "--store", f"{name}.jsonl", "--advisor", name)[1]
        before, after = re.search(r"test records.* from (\S+) to (\S+)\.", printed).groups()
        return Advisor.load(name).learner, float(before), float(after)

    learner, before, after = update("experience")
    assert before < after == pytest.approx(learner.score(test), abs=1e-3)
    other, before, after = update("reversed")
    assert np.array_equal(other.weights, learner.weights)
    assert after < before


def test_test_records_stay_apart_as_the_store_grows_and_are_never_anchors():
    records = [ExperienceRecord(str(number), [1, 0, 0], {"reuse": 1}) for number in range(60)]
    early, late = split_off_test(records[:30])[1], split_off_test(records)[1]
    assert early
    assert early == [record for record in late if record in records[:30]]
    assert split_off_test(records, anchors=late[:2])[1] == late[2:]


def test_a_small_store_trains_and_claims_no_test(cli):
    write_store("all.jsonl", lambda similarity: similarity > 0.5)
    rest, test = split_off_test(ExperienceStore("all.jsonl"))
    for record in [*rest[:3], test[0]]:
        ExperienceStore("experience.jsonl").add(record)
    status, printed, _ = cli("experience", "update")
    assert (status, "too few records to test on" in printed) == (0, True)


def test_anchors_undo_updates_that_lose_on_them(cli):
    write_store("experience.jsonl", lambda similarity: similarity > 0.5)
    write_store("old.jsonl", lambda similarity: similarity < 0.5)
    printed = cli("experience", "update", "--anchors", "old.jsonl", "--steps", 5)[1]
    assert "Kept 0 of 5 updates, and the anchors undid 5" in printed


def test_the_advisor_overrules_the_similarity_threshold(cli):
    write_store("experience.jsonl", lambda similarity: similarity < 0.5)
    cli("experience", "update")
    settings = {"tasks": "A-D2,B-D2,A-D3", "steps_per_task": 256, "method.advisor": "advisor.json"}
    library = train("ct28", "amsc-plus@samples=64@least_competence=0", settings).library
    assert [list(library.entry(task).priors) for task in ("B-D2", "A-D3")] == [["A-D2"], []]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("experience update", "no store at experience.jsonl"),
        ("experience update --store one.jsonl", "too few"),
        ("experience update --store one.jsonl --advisor other.json", "something other"),
        ("experience recall --similarity 7", "similarity"),
        ("experience recall --similarity nan --store one.jsonl", "similarity"),
        ("run ct8 --method amsc-plus --set method.advisor=none.json", "no advisor at none.json"),
    ],
)
def test_bad_input_is_named(cli, arguments, cause):
    ExperienceStore("one.jsonl").add(ExperienceRecord("only", [1, 0, 0], {"reuse": 1}))
    ContinualMetaLearner(["left", "right"], 3).save("other.json")
    status, _, err = cli(*arguments.split())
    assert (status, cause in err) == (2, True)


def test_credits_sum_to_what_the_priors_add(out):
    run = out / "amsc/seed-0"
    result = repertoire.explain(run, "A-D4", store="credit.jsonl")
    entry = repertoire.Library.open(run / "library").entry("A-D4")
    credits = {prior["name"]: prior["credit"] for prior in result["priors"]}
    assert credits.keys() == entry.priors.keys()
    assert (result["all"], result["alone"], entry.score) == (1, 0, 1)
    assert sum(credits.values()) == pytest.approx(1)
    stored = {r.metadata["prior"]: r.rewards["reuse"] for r in ExperienceStore("credit.jsonl")}
    assert stored == credits


@pytest.mark.parametrize("method", ["amsc", "amsc-no-l2", "mask-blc", "amsc-plus"])
def test_taking_every_prior_away_leaves_the_tasks_own_scores(method, monkeypatch):
    from repertoire.studies import explain

    settings = {"tasks": "A-D2,A-D3"}
    if "amsc" in method:
        settings["method.samples"] = 16
    if method == "amsc-plus":
        settings |= {"method.abstain": False, "method.validation_episodes": 100}
    loop, seen, real = train("ct28", method, settings), [], explain.Policy
    monkeypatch.setattr(
        explain, "Policy", lambda mask, *rest: seen.append(mask) or real(mask, *rest)
    )
    repertoire.explain(loop.job.folder.path, "A-D3")
    alone, own = (
        seen[0].scores["hidden1"],
        loop.agent.method.models["actor"].trainable["scores"]["hidden1"],
    )
    assert np.corrcoef(alone.ravel(), np.ravel(own))[0, 1] > 0.99999


def test_explain_says_what_it_cannot_take_apart(out, cli):
    assert "reused no prior" in cli("explain", out / "amsc/seed-0", "--task", "A-D2")[1]
    assert "Credit" in cli("explain", out / "amsc/seed-0", "--task", "A-D3")[1]
    shutil.copytree(out / "amsc/seed-0", "trimmed")
    repertoire.Library.open("trimmed/library").remove("A-D2")
    for run, task, cause in [
        (out, "A-D3", "Did you mean"),
        (out / "amsc/seed-0", "A-D9", "A-D9"),
        (out / "scratch/seed-0", "A-D3", "as a blend"),
        ("trimmed", "A-D3", "removed"),
    ]:
        status, _, err = cli("explain", run, "--task", task)
        assert (status, cause in err) == (2, True)
