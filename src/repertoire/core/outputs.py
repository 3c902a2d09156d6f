"""Writing where the user chose, without replacing a file that Repertoire did not make.

A file is known by its content. That holds for what earlier releases wrote, and for a copy.
"""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from repertoire.core.errors import InputError
from repertoire.core.files import write_atomically

_HEAD_BYTES = 2**16


@dataclass(frozen=True)
class Output:
    """A kind of file that a command writes, and may replace."""

    name: str
    """For messages, such as "a report"."""
    recognises: Callable[[Path], bool]

    def may_replace(self, path: Path) -> bool:
        if not path.exists():
            return True
        return path.is_file() and (path.stat().st_size == 0 or self.recognises(path))

    def check(self, path: Path) -> None:
        """Refuse a path that holds anything else."""
        if path.is_dir():
            raise InputError(f"{path} is a folder, and {self.name} needs a file.")
        if not self.may_replace(path):
            raise InputError(
                f"{path} is not {self.name} that Repertoire wrote, so it is left alone. Move it, "
                "or write somewhere else."
            )

    def write(self, path: Path, content: bytes | str) -> None:
        self.check(path)
        write_atomically(path, content)


def check_outputs(folder: Path, outputs: Mapping[str, Output]) -> None:
    """Refuse a folder in which one of these names is taken, before any work is spent on it."""
    for name, output in outputs.items():
        output.check(folder / name)


def write_outputs(
    folder: Path, outputs: Mapping[str, Output], contents: Mapping[str, bytes | str]
) -> None:
    """Write each of `contents` under its name; nothing is written if one is refused."""
    check_outputs(folder, {name: outputs[name] for name in contents})
    for name, content in contents.items():
        write_atomically(folder / name, content)


def starts_with(pattern: bytes) -> Callable[[Path], bool]:
    """Recognise a file by a regular expression. An editor may have put a BOM before it."""

    def recognises(path: Path) -> bool:
        with path.open("rb") as file:
            head = file.read(_HEAD_BYTES).removeprefix(b"\xef\xbb\xbf")
        return re.match(pattern, head, re.DOTALL) is not None

    return recognises


def has_keys(*keys: str) -> Callable[[Path], bool]:
    """Recognise a JSON object by its `format` number and these keys."""

    def recognises(path: Path) -> bool:
        try:
            content = json.loads(path.read_bytes())
        except (ValueError, RecursionError):
            return False
        return isinstance(content, dict) and content.keys() >= {"format", *keys}

    return recognises
