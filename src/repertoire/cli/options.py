"""Options that several commands share."""

from typing import Annotated

from cyclopts import Parameter

CurriculumName = Annotated[str, Parameter(help="A name from `repertoire list`, or a YAML file.")]
MethodList = Annotated[
    str,
    Parameter(
        help="Methods, with commas between. Each is a name or module:Class, and may carry "
        "settings, as in amsc@temperature=4."
    ),
]
SeedList = Annotated[str, Parameter(help="Seeds and ranges, such as 1,86-92.")]
Preset = Annotated[str, Parameter(help="The learner's settings: tuned, paper or auto.")]
Assignments = Annotated[
    list[str] | None,
    Parameter(name="--set", help="KEY=VALUE, such as steps_per_task=5120. May be repeated."),
]
Slots = Annotated[int | None, Parameter(help="Processes at once; by default one per core.")]
RayAddress = Annotated[
    str | None, Parameter(help="Train on the Ray cluster at this address; `local` starts one.")
]
