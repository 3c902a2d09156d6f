import os

import pytest
from training import SMALL, cues

import repertoire
from repertoire.events import EvaluationEvent, IterationEvent, NoticeEvent, TaskEndEvent
from repertoire.runs.folder import RunFolder
from repertoire.runs.tables import read_csv


def test_callbacks_hear_in_this_process_what_the_tables_hold(tmp_path):
    heard, settings = [], SMALL | {"steps_per_task": 100}
    callbacks = [lambda event: heard.append((os.getpid(), event))]
    curriculum = repertoire.Curriculum(cues(2))
    repertoire.run(
        curriculum, "scratch", [0, 1], out=tmp_path, settings=settings, callbacks=callbacks
    )
    assert {pid for pid, _ in heard} == {os.getpid()}

    def events(kind):
        return [e for _, e in heard if isinstance(e, kind) and (e.method, e.seed) == ("scratch", 1)]

    folder = RunFolder.of(tmp_path, "scratch", 1)
    scored = [
        (e.step, e.task, e.evaluated, e.score, e.mean_return) for e in events(EvaluationEvent)
    ]
    assert scored == folder.evaluations()
    logged = [float(row["entropy"]) for row in read_csv(folder.path / "training.csv")]
    assert [e.statistics["entropy"] for e in events(IterationEvent)] == pytest.approx(logged, 1e-5)
    assert [(e.task, e.step) for e in events(TaskEndEvent)] == [("t0", 128), ("t1", 256)]
    assert any("rounded up to 128" in e.text for e in events(NoticeEvent))
