"""A saved agent: a library's folder, with the rest of the agent as a checkpoint inside it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from repertoire.core import names
from repertoire.core.checkpoint import Checkpoint
from repertoire.core.errors import InputError
from repertoire.core.store import is_stored
from repertoire.learners.base import Learner
from repertoire.library.library import Library
from repertoire.library.manifest import NAME, Manifest
from repertoire.methods.base import Method

_STATE = "agent-state"


def save(folder: Path, library: Library, code: Mapping[str, type], state: dict[str, Any]) -> None:
    if folder.exists() and not (folder.is_dir() and _may_replace(folder)):
        raise InputError(f"{folder} exists, and is not a saved agent. Give a new folder.")
    # This comes first, so that an interrupted save is still recognised as an agent's.
    (folder / _STATE).mkdir(parents=True, exist_ok=True)
    copy = library.copy_to(folder)
    copy.manifest.growing = True
    named = {role: names.name_of(cls) for role, cls in code.items()}
    Checkpoint(folder / _STATE).save(
        state | {"library": copy.manifest.model_dump_json()}, code=named
    )
    copy.save()
    copy.prune()


def _may_replace(folder: Path) -> bool:
    """Whether it holds a saved agent, nothing, or what an interrupted first save left."""
    state = folder / _STATE
    if header := Checkpoint(state).header():
        # A finished library is not an agent's, so someone has put it there since.
        return "code" in header and (not (folder / NAME).exists() or Manifest.read(folder).growing)
    if state.is_dir():
        return all(
            is_stored(path) or path == state for path in (*folder.iterdir(), *state.iterdir())
        )
    return not any(folder.iterdir())


def load(folder: Path) -> tuple[Library, dict[str, type], dict[str, Any]]:
    checkpoint = Checkpoint(folder / _STATE)
    if (header := checkpoint.header()) is None:
        is_library = (folder / NAME).exists()
        hint = " To start from that library, pass it as Agent(..., library=)." * is_library
        raise InputError(f"{folder} is not a saved agent.{hint}")
    code = {role: _class_named(role, name) for role, name in header.get("code", {}).items()}
    state = checkpoint.load()
    assert state is not None
    library = Library(folder, Manifest.model_validate_json(state["library"]))
    return library.copy_to(None), code, state


def _class_named(role: str, name: str) -> type:
    # A class from a notebook or a function has no name that could be imported.
    try:
        return names.defined_subclass(Method if role == "method" else Learner, name)
    except ValueError:
        return names.load(name)
