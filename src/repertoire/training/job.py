"""A unit of work, as the planner hands it to a worker."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from repertoire.agent.design import Design
from repertoire.runs.folder import RunFolder
from repertoire.runs.record import RunRecord
from repertoire.tasks.profile import CheckedTask


@dataclass(frozen=True)
class Job:
    """One method on one seed: all that a worker needs."""

    folder: RunFolder
    record: RunRecord
    tasks: Sequence[CheckedTask]
    design: Design
    library: Path | None
    modules: Path | None
    """The folder of the user's modules."""
    group: str = ""
    """Tells it apart from jobs with the same label in other output folders."""
    tensorboard: bool = False

    @property
    def name(self) -> str:
        return f"{self.group}{self.record.label} seed {self.record.seed}"

    @property
    def steps(self) -> int:
        return sum(task.steps for task in self.record.protocol.tasks)

    def only(self, tasks: Sequence[str], out: Path, label: str | None = None) -> "Job":
        """A copy for another output folder, with just these tasks, scaled and sized as here."""
        record = self.record.model_copy(update={"label": label or self.record.label}, deep=True)
        record.protocol.tasks = [task for task in record.protocol.tasks if task.name in tasks]
        kept = [each for each in self.tasks if each.task.name in tasks]
        folder, group = RunFolder.of(out, record.label, record.seed), f"{out.name}: "
        design = dataclasses.replace(self.design, label=record.label)
        return dataclasses.replace(
            self, folder=folder, record=record, tasks=kept, design=design, group=group
        )
