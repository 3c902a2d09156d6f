from pathlib import Path

import numpy as np
import pytest
from training import advance, plan

import repertoire
from repertoire.runs.folder import RunFolder
from repertoire.runs.tables import RetrievalRow
from repertoire.studies.transfer.alignment import agreement, correlation, retrieval_quality

MEASURED = {"a": 0.6, "b": 0.2, "c": -0.1}


def test_agreement_by_hand():
    expected = {"precision": 0.5, "recall": 0.25, "best_included": 0}
    assert agreement({"b", "c"}, MEASURED) == pytest.approx(expected)
    assert agreement({"a"}, {"a": -1, "b": 0})["recall"] is None


def test_retrieval_is_judged_at_its_first_and_last():
    events = [(1, "a", 0.5), (1, "c", 0.5), (1, "b", 0), (2, "a", 1), (3, "a", 1), (3, "c", 0)]
    rows = [RetrievalRow(step, "t", source, 0, weight) for step, source, weight in events]
    quality = retrieval_quality([rows], {"t": MEASURED})
    assert (quality["first"]["precision"], quality["last"]["precision"]) == (0.5, 1)
    assert quality["stability"] == {"consecutive": 0.75, "first_to_last": 0.5}


def test_correlation_by_hand():
    found = correlation({"t": {"a": 3, "b": 2, "c": -5}}, {"t": MEASURED})
    assert found == pytest.approx(
        {"pairs": 3, "spearman": 1, "pearson": 2.7 / np.sqrt(38 * 0.74 / 3)}
    )
    assert correlation({"t": dict.fromkeys("abc", 1)}, {"t": MEASURED})["pearson"] is None


def last_auc(method):
    rows = RunFolder(Path("runs/ct8-transfer", method, "seed-86")).evaluations()
    return np.mean([row.score for row in rows if row.training_task == row.task == "A-D3"])


def test_transfer_is_measured_resumes_and_feeds_the_oracle(cli):
    settings = {"tasks": "A-D2,B-D2,A-D3", "steps_per_task": 10_240, "eval_every": 1024}
    options = [part for key, value in settings.items() for part in ("--set", f"{key}={value}")]
    status, out, _ = cli("transfer", "ct8", *options)
    assert (status, "over 3 pairs" in out) == (0, True)
    assert cli("transfer", "ct8", *options) == (0, out, "")
    study = repertoire.transfer("ct8", settings=settings)
    started, alone = last_auc("sources/1/from-source"), last_auc("scratch")
    assert study["transfer"]["A-D3"]["A-D2"] == pytest.approx(started - alone)
    assert started > alone
    assert study["similarity"]["A-D3"]["A-D2"] > study["similarity"]["A-D3"]["B-D2"]
    oracle = plan("ct8", "amsc-oracle@transfer=runs/ct8-transfer/transfer.json", settings)
    assert oracle.design.method_settings.measured == study["transfer"]
    gains = {source: gain for source, gain in study["transfer"]["A-D3"].items() if gain > 0}
    shares = {source: gain / sum(gains.values()) for source, gain in gains.items()}
    assert advance(oracle).library.entry("A-D3").priors == pytest.approx(shares)
