"""What is shown of a run while it trains."""

import re

import pytest
from training import cues, plan

from repertoire.events import IterationEvent, TaskEndEvent
from repertoire.launch.progress import Display


@pytest.mark.parametrize("terminal", ["0", "1"])
@pytest.mark.parametrize(("settings", "estimated"), [({}, True), ({"until": 1}, False)])
def test_the_time_left_is_estimated_unless_tasks_may_end_early(
    monkeypatch, capsys, terminal, settings, estimated
):
    monkeypatch.setenv("TTY_COMPATIBLE", terminal)
    monkeypatch.setenv("TERM", "xterm")
    job = plan(cues(2), "scratch", settings)
    with Display([job], quiet=False) as display:
        for step in 1, 2:
            display(job, IterationEvent("scratch", 0, step, "t0", None, {}))
        display(job, TaskEndEvent("scratch", 0, 3, "t0", 1.0, 1.0, {}))
    shown = capsys.readouterr().err
    assert "t0 (1/2)  3 steps" in shown
    assert bool(re.search(r"\d:\d\d", shown)) == estimated
