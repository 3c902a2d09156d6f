"""Writing files so that a crash leaves the old content or the new, never a mixture."""

import contextlib
import json
import os
import uuid
from pathlib import Path
from typing import Any

from repertoire.core.errors import InputError

PARTIAL_NAME = r"\.[0-9a-f]{32}\.partial"
"""Matches the name of a file that a crash left half written."""


def write_atomically(path: Path, content: bytes | str) -> None:
    partial = path.parent / f".{uuid.uuid4().hex}.partial"
    try:
        with partial.open("wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        with contextlib.suppress(OSError):
            partial.unlink()
        raise OSError(error.errno, error.strerror, str(path)) from error
    sync_folder(path.parent)


def sync_folder(folder: Path) -> None:
    """Force a new name to disk, so that a power cut cannot keep a later change and lose this."""
    # Some network file systems cannot sync a folder, and the file itself is already written.
    with contextlib.suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def remove_if_empty(folder: Path) -> None:
    with contextlib.suppress(OSError):
        folder.rmdir()


def to_json(value: Any) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False) + "\n"


def write_json(path: Path, value: Any) -> None:
    write_atomically(path, to_json(value))


def read_versioned_json(path: Path, newest: int) -> dict[str, Any]:
    """Read a JSON object whose `format` number is at most `newest`."""
    try:
        content = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is damaged: {error}.") from None
    if not isinstance(content, dict) or not isinstance(content.get("format"), int):
        raise InputError(f"{path} is damaged: it has no format version.")
    if content["format"] > newest:
        raise InputError(
            f"{path} has format {content['format']}, and this version of Repertoire reads up to "
            f"format {newest}. Upgrade Repertoire to open it."
        )
    return content
