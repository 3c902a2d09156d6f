"""The `repertoire` command. Each command imports what it needs, so that `--help` is quick."""

import io
import os
import signal
import sys
from collections.abc import Sequence
from pathlib import Path

from cyclopts import App, CycloptsError, Parameter

import repertoire
from repertoire.cli import experience, learning, libraries, studies, training
from repertoire.core import names
from repertoire.core.errors import RepertoireError

app = App(
    name="repertoire",
    help="Lifelong reinforcement learning: find earlier policies, reuse them, forget none.",
    help_format="plaintext",
    version=repertoire.__version__,
    default_parameter=Parameter(negative=()),
    result_action="return_value",
)
app.command(learning.learn)
app.command(training.run)
app.command(training.check)
app.command(training.report)
app.command(studies.sweep)
app.command(studies.retain)
app.command(studies.transfer)
app.command(training.list_names, name="list")
app.command(libraries.evaluate, name="eval")
app.command(experience.explain)

memory = App(name="experience", help="Learn from finished runs when reuse pays.")
memory.command(experience.ingest)
memory.command(experience.recall)
memory.command(experience.update)
app.command(memory)

library = App(name="library", help="Show, export or change a library.")
library.command(libraries.show)
library.command(libraries.calibrate)
library.command(libraries.consolidate)
library.command(libraries.compress)
library.command(libraries.export)
library.command(libraries.remove)
library.command(libraries.perturb)
app.command(library)


def main(arguments: Sequence[str] | None = None) -> int:
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Task names may not fit the terminal's encoding.
        sys.stdout.reconfigure(errors="backslashreplace")
    names.make_importable(Path.cwd())
    try:
        app(arguments, exit_on_error=False, print_error=False)
    except RepertoireError as error:
        print(error, file=sys.stderr)
        return error.exit_status
    except CycloptsError as error:
        print(error, file=sys.stderr)
        return 2
    except OSError as error:
        print(error, file=sys.stderr)
        wrong_path = FileNotFoundError | IsADirectoryError | NotADirectoryError | PermissionError
        return 2 if isinstance(error, wrong_path) else 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    return 0
