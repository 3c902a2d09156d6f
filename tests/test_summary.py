import json
import math
import shutil

import pytest
from fake_runs import cut_short, write_run

from repertoire.analysis.results import load
from repertoire.analysis.summary import summarise
from repertoire.core.errors import InputError
from repertoire.reports.table import table_rows

GOOD = {"a": [0.0, 1.0, 1.0], "b": [0.5, 1.0]}
SLOW = {"a": [0.0, 0.0, 1.0], "b": [0.0, 0.0]}
UNDEFINED = {"mean": None, "ci95": None, "per_seed": {"1": None}}


def warned(summary, *words):
    return any(all(word in warning for word in words) for warning in summary["warnings"])


def test_every_value_by_hand(tmp_path):
    outcome = {"status": "finished", "seconds": 3, "stored_bytes": 50, "first_reward": {"b": 40}}
    write_run(tmp_path, "amsc", 1, GOOD, finals={"a": 0.25}, outcome=outcome)
    write_run(tmp_path, "scratch", 1, SLOW)
    summary = summarise(load(tmp_path))
    amsc, scratch = summary["methods"].values()
    expected = {
        "auc": (2 / 3 + 3 / 4) / 2,
        "fwt": (2 / 3 + 3 / 4) / 2,
        "fgt": 0.375,
        "final": 0.625,
        "final_return": 6.25,
        "early_auc": 0.5,
        "steps_to_first_reward": 40,
        "steps_to_first_positive_evaluation": 100,
        "seconds": 3,
        "stored_bytes_per_task": 25,
    }
    for key, value in expected.items():
        close = pytest.approx(value)
        assert amsc[key] == {"mean": close, "ci95": None, "per_seed": {"1": close}}, key
    assert amsc["per_task"]["b"] == {
        "auc": {"1": 0.75},
        "final": {"1": 1},
        "final_return": {"1": 10},
    }
    assert amsc["fwt_tasks_left_out"] == {"1": 0}
    assert scratch["fwt"]["mean"] == scratch["fgt"]["mean"] == 0
    assert scratch["steps_to_first_reward"]["mean"] == 200
    assert (summary["curriculum"], summary["tasks"]) == ("toy", ["a", "b"])


def test_transfer_pairs_by_seed(tmp_path):
    for seed, reference in {1: 0.0, 2: 0.75}.items():
        write_run(tmp_path, "scratch", seed, {"a": [reference] * 2})
    for seed in (1, 2, 3):
        write_run(tmp_path, "amsc", seed, {"a": [0.5, 0.5]})
    summary = summarise(load(tmp_path))
    per_seed = {"1": 0.5, "2": -1, "3": None}
    assert summary["methods"]["amsc"]["fwt"] == {
        "mean": -0.25,
        "ci95": [-1, 0.5],
        "per_seed": per_seed,
    }
    assert summary["comparisons"]["scratch"]["auc"]["seeds"] == [1, 2]
    assert warned(summary, "amsc has no FWT for seed 3", "no finished scratch")


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"learner": {"learning_rate": 1.0}}, "learner.learning_rate"),
        ({"episodes": 3}, "eval_episodes"),
        ({"outcome": {"status": "stopped"}}, "no finished scratch"),
    ],
)
def test_an_unfit_reference_gives_no_transfer(tmp_path, change, reason):
    write_run(tmp_path, "amsc", 1, GOOD)
    write_run(tmp_path, "scratch", 1, SLOW, **change)
    summary = summarise(load(tmp_path))
    assert summary["methods"]["amsc"]["fwt"] == UNDEFINED
    assert warned(summary, "amsc has no FWT", reason)


def test_a_method_with_no_reference_is_not_warned_about(tmp_path):
    write_run(tmp_path, "jtl", 1, GOOD, reference=None)
    summary = summarise(load(tmp_path))
    assert summary["methods"]["jtl"]["fwt"] == UNDEFINED
    assert summary["warnings"] == []


def test_single_evaluations_leave_every_task_out(tmp_path):
    for label in ("amsc", "scratch"):
        write_run(tmp_path, label, 1, {"a": [0.5], "b": [1.0]})
    summary = summarise(load(tmp_path))
    assert summary["methods"]["amsc"]["fwt"] == UNDEFINED
    assert summary["methods"]["amsc"]["fwt_tasks_left_out"] == {"1": 2}
    assert warned(summary, "fewer than two evaluations")


def test_unfinished_runs_are_listed_and_enter_no_mean(tmp_path):
    write_run(tmp_path, "amsc", 1, GOOD)
    failed = {"status": "failed", "error": "NaN loss", "notices": ["Rounded up."]}
    cut_short(write_run(tmp_path, "amsc", 2, SLOW, outcome=failed), 2)
    cut_short(write_run(tmp_path, "other", 1, SLOW, outcome={"notices": ["Rounded up."]}), 0)
    summary = summarise(load(tmp_path))
    assert summary["methods"]["amsc"]["final"] == {"mean": 1, "ci95": None, "per_seed": {"1": 1}}
    assert summary["methods"]["other"]["auc"] == {"mean": None, "ci95": None, "per_seed": {}}
    assert summary["unfinished"] == [
        {"label": "amsc", "seed": 2, "status": "failed", "error": "NaN loss"},
        {"label": "other", "seed": 1, "status": "running", "error": None},
    ]
    assert summary["notices"] == ["Rounded up."]


@pytest.mark.parametrize(
    "change",
    [
        {"episodes": 3},
        {"learner": {"learning_rate": 1}},
        {"method": {"name": "amsc", "settings": {"tau": 2}}},
    ],
)
def test_runs_that_differ_are_not_pooled(tmp_path, change):
    usual = {"method": {"name": "amsc", "settings": {"tau": 1}}}
    write_run(tmp_path, "amsc", 9, GOOD, **usual)
    write_run(tmp_path, "amsc", 10, GOOD, **usual | change)
    # From a later release, which has one more setting.
    write_run(tmp_path, "amsc", 11, GOOD, method={"name": "amsc", "settings": {"tau": 1, "new": 0}})
    summary = summarise(load(tmp_path))
    assert list(summary["methods"]["amsc"]["auc"]["per_seed"]) == ["9", "11"]
    assert warned(summary, "Seed 10 of amsc is left out")


def test_only_methods_with_one_protocol_are_compared(tmp_path):
    write_run(tmp_path, "amsc", 1, GOOD)
    write_run(tmp_path, "faster", 1, GOOD, learner={"learning_rate": 1.0})
    write_run(tmp_path, "shorter", 1, {"a": [1.0]})
    summary = summarise(load(tmp_path))
    assert list(summary["comparisons"]) == ["faster"]
    assert warned(summary, "shorter is not compared with amsc")


@pytest.mark.parametrize(("seeds", "too_few"), [(5, True), (6, False)])
def test_too_few_seeds_for_significance(tmp_path, seeds, too_few):
    for seed in range(seeds):
        write_run(tmp_path, "amsc", seed, GOOD)
        write_run(tmp_path, "scratch", seed, SLOW)
    summary = summarise(load(tmp_path))
    test = summary["comparisons"]["scratch"]["final"]
    assert (test["difference"], test["p"]) == (-0.5, 2 / 2**seeds)
    assert warned(summary, "too few seeds") == too_few


def test_unscored_tasks_are_rescaled_across_the_folder(tmp_path):
    ours = {"gain": [100, 200], "cost": [-900, -100], "flat": [-200, -200]}
    write_run(tmp_path, "amsc", 1, ours, scored=False)
    write_run(
        tmp_path, "scratch", 1, ours | {"gain": [50, 400], "cost": [-1100, -900]}, scored=False
    )
    summary = summarise(load(tmp_path))
    per_task = summary["methods"]["amsc"]["per_task"]
    assert [task["auc"]["1"] for task in per_task.values()] == pytest.approx([0.375, 0.6, 0])
    assert summary["rescaled"] == {"gain": [0, 400], "cost": [-1100, -100], "flat": [-200, -200]}
    assert warned(summary, "rescaled", "gain")
    assert warned(summary, "below zero", "cost")
    assert [row[2] for row in table_rows(summary)[:2]] == ["Final return", "-33.33"]


def test_missing_evaluations_give_null_rather_than_nan(tmp_path):
    write_run(tmp_path, "amsc", 1, GOOD, finals={"a": math.nan})
    summary = summarise(load(tmp_path))
    assert summary["methods"]["amsc"]["fgt"] == UNDEFINED
    assert warned(summary, "lacks finite evaluations of a")
    assert json.loads(json.dumps(summary, allow_nan=False)) == summary


def test_table_rows(tmp_path):
    for seed, score in enumerate([0.0, 1.0]):
        write_run(tmp_path, "jtl", seed, {"a": [score]}, caveat="Sees all tasks.")
    spread = "0.500 [0.000, 1.000]"
    assert table_rows(summarise(load(tmp_path))) == [
        ["Method", "Seeds", "AUC", "FWT", "FGT", "Final", "Final return", "Note"],
        [
            "jtl",
            "2",
            spread,
            "–",
            "0.000 [0.000, 0.000]",
            spread,
            "5.00 [0.00, 10.00]",
            "Sees all tasks.",
        ],
    ]


def test_bad_folders_are_refused(tmp_path):
    with pytest.raises(InputError, match="holds no runs"):
        summarise(load(tmp_path))
    write_run(tmp_path, "amsc", 1, GOOD)
    shutil.copytree(tmp_path / "amsc", tmp_path / "copy")
    with pytest.raises(InputError, match="both hold seed 1 of amsc"):
        summarise(load(tmp_path))


@pytest.mark.parametrize(
    "damage",
    [b'"100,a,a,0,0\n' + b"100,a,a,0,0\n" * 20_000, b"100,a\ra,0,0\n", b"100,a\n", b"\xff\n"],
    ids=["stray quote", "stray return", "short row", "not text"],
)
def test_a_damaged_table_is_named(tmp_path, damage):
    path = write_run(tmp_path, "amsc", 1, GOOD).path / "evaluations.csv"
    path.write_bytes(path.read_bytes() + damage)
    with pytest.raises(InputError, match=r"evaluations\.csv is damaged"):
        load(tmp_path)
