"""Reading YAML 1.2 within stated limits."""

from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from repertoire.core.errors import InputError

MAX_BYTES = 512 * 1024
MAX_DEPTH = 32
MAX_VALUES = 200_000
"""After expanding aliases."""


def parse_yaml(content: bytes | str, origin: str) -> Any:
    if len(content) > MAX_BYTES:
        raise InputError(f"{origin} is larger than the limit of {MAX_BYTES // 1024} KiB.")
    try:
        _check_size(content, origin)
        return YAML(typ="safe", pure=True).load(content)
    except MarkedYAMLError as error:
        where = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{origin}{where}: {error.problem or error.context}.") from None
    except InputError:
        raise
    except (YAMLError, ValueError) as error:
        reason = " ".join(str(error).split())
        raise InputError(f"{origin} is not YAML in UTF-8: {reason}.") from None


def _check_size(content: bytes | str, origin: str) -> None:
    """Measure the document from its events, before anything is built from it."""
    total = 0
    opened: list[tuple[str | None, int]] = []
    anchored: dict[str | None, int] = {}
    for event in YAML(typ="safe", pure=True).parse(content):
        if isinstance(event, events.CollectionStartEvent):
            opened.append((event.anchor, total))
            # An alias inside its own anchor expands without end.
            anchored[event.anchor] = MAX_VALUES
        elif isinstance(event, events.CollectionEndEvent):
            anchor, before = opened.pop()
            anchored[anchor] = total - before
        total += anchored.get(event.anchor, 1) if isinstance(event, events.AliasEvent) else 1
        if len(opened) > MAX_DEPTH:
            raise InputError(f"{origin} nests deeper than the limit of {MAX_DEPTH} levels.")
        if total > MAX_VALUES:
            raise InputError(f"{origin} expands to more than the limit of {MAX_VALUES:,} values.")
