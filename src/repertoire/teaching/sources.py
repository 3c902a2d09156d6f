"""Trying a task's teacher and demonstrations, so that a fault shows before anything trains."""

import contextlib

from repertoire.core.errors import InputError, TrainingError
from repertoire.core.seeds import stream
from repertoire.tasks.adapter import Adapter
from repertoire.tasks.lanes import Lanes, LanesState
from repertoire.tasks.task import Task
from repertoire.teaching.demonstrations import read_demonstrations
from repertoire.teaching.teachers import Teacher

_TRIAL_STEPS = 256


def check_teaching(task: Task, adapter: Adapter) -> None:
    source = "demonstrations"
    try:
        if task.demonstrations is not None:
            read_demonstrations(task.demonstrations, adapter)
        source = "teacher"
        if task.teacher is not None:
            teacher, state = Teacher(task, adapter), LanesState(stream(0, "teacher"))
            with contextlib.closing(Lanes(task.for_seed(0), adapter, 1, state)) as lanes:
                lanes.collect(_TRIAL_STEPS, teacher)
    except TrainingError as error:
        raise InputError(str(error)) from error.__cause__
    except InputError as error:
        raise InputError(f"Task {task.name!r}, its {source}: {str(error).rstrip('.')}.") from None
