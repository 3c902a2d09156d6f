"""`library.json`: what a library holds, and in which files."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, field_serializer
from pydantic_core import to_json

from repertoire.core.errors import InputError
from repertoire.core.files import read_versioned_json, write_atomically
from repertoire.core.settings import validate
from repertoire.core.store import checksum
from repertoire.tasks.adapter import Sizes

FORMAT = 2
NAME = "library.json"
_SQUASHED_IN_FORMAT_1 = {"ppo": False, "sac": True}


class Trial(BaseModel):
    """How the run evaluated a task, so that `eval` can do the same."""

    recipe: dict[str, Any] | None
    """The task in a curriculum file's terms; None if only the user's script can build it."""
    folder: str | None
    """Where the user's modules were."""
    seed: int
    episodes: int
    max_steps: int


class Entry(BaseModel):
    name: str
    method: str
    policy: str
    """The checksum that names the policy's file."""
    details: str
    """Likewise for its scaling, spaces, scoring and embedding."""
    trial: Trial
    score: float | None
    """Its score at the end of its training."""
    mean_return: float
    priors: dict[str, float] = {}
    notes: dict[str, Any] = {}
    """What the method recorded with it."""
    extras: dict[str, str] = Field({}, exclude_if=lambda value: not value)
    """From format 2: the checksums of what else the method keeps of it, by name."""
    sampled: bool = Field(False, exclude_if=lambda value: not value)
    """From format 2: whether it samples its actions, unless it is told not to."""


class Manifest(BaseModel):
    format: int = 1
    """The lowest that can hold it."""
    learner: str
    network: dict[str, Any]
    """The learner's settings that fix the networks' shape."""
    sizes: Sizes
    growing: bool = False
    """Whether an unfinished run still needs these files."""
    shared: dict[str, str] = {}
    tasks: list[Entry] = []
    # A field that a later format adds is left out while unset, so that old checksums still hold.
    squashed: bool | None = Field(None, exclude_if=lambda value: value is None)
    """From format 2: see `squashes`."""

    @classmethod
    def new(cls, learner: str, network: dict[str, Any], sizes: Sizes, squashed: bool) -> "Manifest":
        if _SQUASHED_IN_FORMAT_1.get(learner) == squashed and not sizes.encoder:
            return cls(learner=learner, network=network, sizes=sizes)
        return cls(format=2, learner=learner, network=network, sizes=sizes, squashed=squashed)

    @field_serializer("sizes")
    def _without_unset(self, sizes: Sizes) -> dict[str, Any]:
        return {key: value for key, value in asdict(sizes).items() if value is not None}

    @property
    def squashes(self) -> bool:
        """Whether a continuous action is the tanh of the network's output."""
        return _SQUASHED_IN_FORMAT_1[self.learner] if self.squashed is None else self.squashed

    @classmethod
    def read(cls, folder: Path) -> "Manifest":
        path = folder / NAME
        if not path.is_file():
            nearby = (
                found for stars in ("", "*/", "*/*/") for found in folder.glob(f"{stars}library")
            )
            inner = min(nearby, default=None)
            hint = f" Did you mean {inner}?" if inner else ""
            raise InputError(f"{folder} is not a library: it has no {NAME}.{hint}")
        content = read_versioned_json(path, FORMAT)
        if content.pop("checksum", None) != _checksum(content):
            raise InputError(f"{path} is damaged: it does not match its checksum.")
        return validate(cls, content, f"{path} is damaged: ")

    def write(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        content = self.model_dump(mode="json")
        # The standard library indents slowly, which shows with a thousand tasks.
        text = to_json({**content, "checksum": _checksum(content)}, indent=2)
        write_atomically(folder / NAME, text + b"\n")

    @property
    def checksum(self) -> str:
        return _checksum(self.model_dump(mode="json"))

    @property
    def files(self) -> list[str]:
        per_task = (
            key for task in self.tasks for key in (task.policy, task.details, *task.extras.values())
        )
        return [*self.shared.values(), *per_task]


def _checksum(content: dict[str, Any]) -> str:
    return checksum(json.dumps(content, sort_keys=True).encode())
