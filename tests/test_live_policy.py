"""A method with aids is scored on its best validated policy, so its live one is reported too."""

import dataclasses
from pathlib import Path

import numpy as np
import pytest
from envs import Spaces
from fake_runs import write_run, write_table
from gymnasium.spaces import Discrete
from training import train

import repertoire
from repertoire.methods import DenseModel, Method
from repertoire.runs.tables import EVALUATION_COLUMNS

OUT = Path("out")
CURVES = {"a": [1.0, 1.0], "b": [0.5, 1.0]}
LIVE = [
    (100, "a", "a", 1, 10),
    (200, "a", "a", 0, 0),
    (300, "b", "b", 0.5, 5),
    (400, "b", "b", 0, 0),
]


class Collapsing(Method):
    """It takes the paying action for the first half of its budget, and the other after that."""

    def new_actor(self):
        return DenseModel.of(self.setup.architectures["actor"].new_mlp(self.rng))

    def after_iteration(self, iteration):
        network = self.policy()
        logits = np.float32([0, 20] if iteration.step <= self.task.steps / 2 else [20, 0])
        biases = network.biases | {"policy": logits}
        self.models["actor"] = DenseModel.of(dataclasses.replace(network, biases=biases))


def test_a_collapse_that_the_guard_hides_shows_in_the_live_scores():
    kwargs = {"observations": Discrete(2), "actions": Discrete(2)}
    tasks = [repertoire.Task(Spaces, name="a", kwargs=kwargs, score=(0, 2))]
    settings = {"steps_per_task": 1024, "eval_every": 256}
    plain = train(tasks, Collapsing, settings, out="plain").job.folder
    assert [row.score for row in plain.evaluations()] == [1, 1, 0, 0]
    assert not (plain.path / "live.csv").exists()

    aided = train(tasks, Collapsing, settings | {"method.aids": True}).job.folder
    assert [row.score for row in aided.evaluations()] == [1, 1, 1, 1]
    assert aided.live_evaluations() == plain.evaluations()
    (entry,) = repertoire.report(OUT)["methods"].values()
    assert (entry["auc"]["mean"], entry["live_auc"]["mean"]) == (1, 0.5)


def test_live_auc_is_summarised_compared_and_explained(cli):
    write_run(OUT, "amsc", 0, {"a": [0.0, 1.0], "b": [0.5, 0.5]})
    write_table(write_run(OUT, "helped", 0, CURVES), "live.csv", EVALUATION_COLUMNS, LIVE)
    summary = repertoire.report(OUT)
    helped, plain = summary["methods"]["helped"], summary["methods"]["amsc"]
    assert (helped["aided"], helped["auc"]["mean"], helped["live_auc"]["mean"]) == (
        True,
        0.875,
        0.375,
    )
    assert (plain["aided"], plain["live_auc"]) == (False, plain["auc"])
    assert summary["comparisons"]["helped"]["live_auc"]["difference"] == -0.125
    for shown in (cli("report", OUT)[1], (OUT / "report.html").read_text()):
        assert "0.375" in shown
        assert "With the aids (helped), the best validated policy is scored" in shown
        assert "not recorded" not in shown


def test_a_report_without_aids_does_not_mention_them():
    write_run(OUT, "amsc", 0, CURVES)
    repertoire.report(OUT)
    assert "Live AUC" not in (OUT / "report.html").read_text()


@pytest.mark.parametrize("rows", [None, LIVE[2:]], ids=["never", "only after resuming"])
def test_a_live_score_that_was_not_recorded_is_not_guessed(rows):
    folder = write_run(OUT, "amsc-plus", 0, CURVES)
    if rows:
        write_table(folder, "live.csv", EVALUATION_COLUMNS, rows)
    summary = repertoire.report(OUT)
    assert summary["methods"]["amsc-plus"]["live_auc"]["mean"] is None
    assert any("no live AUC for seed 0" in warning for warning in summary["warnings"])


def test_live_returns_are_rescaled_as_the_others_are():
    folder = write_run(OUT, "amsc-plus", 0, {"a": [10.0, 20.0, 20.0]}, scored=False)
    rows = [(100, "a", "a", None, 10), (200, "a", "a", None, -5), (300, "a", "a", None, 40)]
    write_table(folder, "live.csv", EVALUATION_COLUMNS, rows)
    summary = repertoire.report(OUT)
    assert summary["rescaled"] == {"a": [0, 20]}
    assert summary["methods"]["amsc-plus"]["live_auc"]["mean"] == (0.5 + 0 + 1) / 3
