"""How well an agent that was not told its tasks found where they change."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from repertoire.analysis.schema import Detection
from repertoire.runs.record import Segment, TaskRecord


class Stretch(NamedTuple):
    start: int
    end: int
    kind: int
    """The same for stretches of the same environment."""


def stretches(tasks: Sequence[TaskRecord]) -> list[Stretch]:
    """Neighbours with the same environment are one stretch, since nothing changes between them."""
    kinds = [{key: v for key, v in task.definition.items() if key != "score"} for task in tasks]
    bounds = pairwise(accumulate((task.steps for task in tasks), initial=0))
    found: list[Stretch] = []
    for (start, end), kind in zip(bounds, map(kinds.index, kinds), strict=True):
        goes_on = found and found[-1].kind == kind
        found.append(Stretch(found.pop().start if goes_on else start, end, kind))
    return found


def detection(tasks: Sequence[TaskRecord], segments: Sequence[Segment]) -> Detection:
    result = Detection(delays=[], misses=0, false_alarms=0, returns=0, recognised=0)
    names: dict[int, str | None] = {}
    for start, end, kind in stretches(tasks):
        # A segment's step counts the steps before it, so one at `start` has seen none of the task.
        inside = [each for each in segments if start < each.step <= end]
        if start and inside:
            result["delays"].append(inside[0].step - start)
        result["misses"] += bool(start and not inside)
        result["false_alarms"] += max(len(inside) - bool(start), 0)
        believed = next((each.task for each in reversed(segments) if each.step <= end), None)
        if kind in names:
            result["returns"] += 1
            result["recognised"] += bool(inside) and believed == names[kind]
        names.setdefault(kind, believed)
    return result
