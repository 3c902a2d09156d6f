"""The errors that users see."""

import difflib
import importlib.util
import signal
from collections.abc import Iterable


class RepertoireError(Exception):
    """An error whose message is complete enough to show without a traceback."""

    exit_status = 1


class InputError(RepertoireError, ValueError):
    """Something the user gave is wrong, and nothing was trained."""

    exit_status = 2


class TrainingError(RepertoireError):
    """A run failed part-way. Its last checkpoint is intact."""


class Stopped(RepertoireError):
    """A signal stopped the runs after they had saved their state."""

    def __init__(self, number: int) -> None:
        super().__init__(f"Stopped by {signal.Signals(number).name}. Repeat the command to resume.")
        self.exit_status = 128 + number


def require_extra(extra: str, module: str) -> None:
    if importlib.util.find_spec(module) is None:
        raise InputError(
            f"This needs {module}. In Repertoire's folder, run: pip install '.[{extra}]'"
        )


def unknown(kind: str, name: str, valid: Iterable[str]) -> InputError:
    """The error for a name that is not among `valid`, with the nearest one that is."""
    choices = {choice.lower(): choice for choice in valid}
    nearest = difflib.get_close_matches(name.lower(), choices, n=1)
    if nearest:
        return InputError(f"Unknown {kind} {name!r}. Did you mean {choices[nearest[0]]!r}?")
    hint = f" Choose from: {', '.join(choices.values())}." if choices else ""
    return InputError(f"Unknown {kind} {name!r}.{hint}")
