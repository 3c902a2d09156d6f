"""One past decision: the situation, and what each action earned in it."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from types import MappingProxyType
from typing import Any

from repertoire.core.errors import InputError
from repertoire.experience import checks


@dataclass(frozen=True)
class ExperienceRecord:
    """An immutable outcome. Only `features` and `rewards` affect learning.

    `rewards` maps action names to numbers, and `metadata` holds anything that JSON can.
    """

    run_id: str
    features: Sequence[float]
    rewards: Mapping[str, float] = field(hash=False)
    cost: float = 0.0
    accepted: bool = True
    artifact_id: str = ""
    created_at: float = 0.0
    metadata: Mapping[str, Any] = field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        checked = {
            "run_id": checks.text("run_id", self.run_id),
            "features": checks.vector("features", self.features),
            "rewards": MappingProxyType(_rewards(self.rewards)),
            "cost": checks.number("cost", self.cost, least=0),
            "accepted": checks.instance("accepted", self.accepted, bool),
            "artifact_id": checks.instance("artifact_id", self.artifact_id, str),
            "created_at": checks.number("created_at", self.created_at, least=0),
            "metadata": MappingProxyType(_metadata(self.metadata)),
        }
        for name, value in checked.items():
            object.__setattr__(self, name, value)

    def to_dict(self) -> dict[str, Any]:
        """The fields as JSON values, which the constructor takes back as keywords."""
        values = {each.name: getattr(self, each.name) for each in fields(self)}
        return json.loads(json.dumps(values, default=dict))

    def __reduce__(self) -> tuple[Any, ...]:
        # Read-only mappings cannot be copied or sent to another process by themselves.
        return ExperienceRecord, tuple(self.to_dict().values())


def _rewards(given: object) -> dict[str, float]:
    rewards = checks.mapping("rewards", given)
    if not rewards:
        raise InputError("rewards must name at least one action.")
    return {
        checks.text("Each key of rewards", action): checks.number(f"rewards[{action!r}]", reward)
        for action, reward in rewards.items()
    }


def _metadata(given: object) -> dict[str, Any]:
    """A copy made through JSON, so that a record equals what a store reads back."""
    metadata = checks.mapping("metadata", given)
    try:
        return json.loads(json.dumps(metadata, allow_nan=False))
    except TypeError as error:
        raise TypeError(f"metadata must hold only JSON values: {error}.") from None
    except ValueError as error:
        raise InputError(f"metadata must hold only JSON values: {error}.") from None
