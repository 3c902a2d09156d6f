"""What the check has to tell a user about one task."""

from collections.abc import Iterator

from repertoire.tasks.episodes import Scoring
from repertoire.tasks.profile import Survey
from repertoire.tasks.task import Task


def cautions(task: Task, found: Survey, scoring: Scoring) -> Iterator[str]:
    """What a reader of the figures must know."""
    yield from found.traits.notices()
    if found.left_out:
        yield (
            f"It goes without {', '.join(found.left_out)}, because running statistics would start "
            "again in each evaluation. Repertoire already scales observations, and PPO rewards. "
            "Returns are the true ones, and the policy takes observations that are not normalised."
        )
    for field in found.rounded:
        yield (
            f"{field} holds numbers that its space's dtype rounds, so the policy cannot see their "
            "small changes. Declare the space with dtype=np.float64."
        )
    if task.score is None and scoring.range and found.changes and not found.tabular:
        yield (
            f"Its score is 1 at the registered reward_threshold of {scoring.range[1]:g}, which "
            f"{', '.join(found.changes)} may have outdated. A perfect policy may then score less, "
            "or a poor one 1. Add a line `score: [low, high]` with the returns that count as 0 "
            "and 1."
        )


def advice(task: Task, found: Survey, scoring: Scoring) -> Iterator[str]:
    """What is worth saying before training, and that the report says in its own way if need be."""
    for field in found.observations.text:
        yield f"{field} is text, and is left out."
    if task.score is None and not found.tabular and scoring.range is None:
        yield (
            "It has no reward_threshold above a random policy's return, so it gets no score. "
            "Add a line such as `score: [0, 100]` with the returns that count as 0 and 1."
        )
    if task.score == "success" and not found.reports_success:
        yield (
            'It reported neither info["success"] nor info["is_success"] in a random trial. Unless '
            "it does so on succeeding, it will score 0."
        )
