"""A process that holds some copies of an environment, and ends when its parent does."""

import contextlib
import os
import pickle
import signal
import sys
import threading
import traceback
from multiprocessing.connection import Connection

from repertoire.core.errors import InputError
from repertoire.core.orphans import die_with_parent
from repertoire.tasks.copies import LocalCopies
from repertoire.tasks.stepping import FAULTS, explain

SIGNALS = signal.SIGINT, signal.SIGTERM


def main(connection: Connection, lifeline: int) -> None:
    """Answer each call of a `LocalCopies` method with its results, and the failure if any."""
    die_with_parent()
    # The parent still needs these copies while it finishes its iteration and saves.
    for number in SIGNALS:
        signal.signal(number, lambda *_: None)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, SIGNALS)
    threading.Thread(target=_end_with, args=(lifeline,), daemon=True).start()
    with contextlib.suppress(EOFError, OSError), contextlib.ExitStack() as stack:
        sys.path[:], content = connection.recv()
        copies = None
        while True:
            method, arguments = connection.recv()
            results, failure = [], None
            try:
                if copies is None:
                    # Whatever the check saw, or results could depend on the number of processes.
                    copies = LocalCopies(pickle.loads(content), own_streams=True)
                    stack.callback(copies.close)
                for result in getattr(copies, method)(*arguments) or ():
                    results.append(result)
            except FAULTS as error:
                cause = error.__cause__ if isinstance(error, InputError) else error
                failure = (
                    explain(error),
                    "".join(traceback.format_exception(cause) if cause else ()),
                )
            connection.send((results, failure))


def _end_with(lifeline: int) -> None:
    # Nothing is ever written, so this returns when the parent is gone.
    os.read(lifeline, 1)
    os._exit(1)


if __name__ == "__main__":
    main(Connection(int(sys.argv[1])), int(sys.argv[2]))
