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
        mark, problem = error.problem_mark, error.problem or error.context
        if not mark:
            raise InputError(f"{origin}: {problem}.") from None
        # Quoted with escapes, which show a tab or a no-break space for what it is.
        before, after = mark.buffer[: mark.pointer], mark.buffer[mark.pointer :].rstrip("\0")
        line = before.rpartition("\n")[2][-60:] + after.partition("\n")[0][:60]
        quoted = f", in {line!r}" if line else ""
        raise InputError(f"{origin}, line {mark.line + 1}: {problem}{quoted}.") from None
    except InputError:
        raise
    except Exception as error:
        # The parser lets built-in errors out: for an unknown version, a value that does not suit
        # its tag, or a key that is a nested list.
        reason = " ".join(str(error).split())
        if isinstance(error, YAMLError):
            raise InputError(f"{origin} is not YAML in UTF-8: {reason}.") from None
        raise InputError(
            f"{origin} has a directive, tag, key or value that YAML 1.2 cannot read "
            f"({type(error).__name__}: {reason:.200})."
        ) from None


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
