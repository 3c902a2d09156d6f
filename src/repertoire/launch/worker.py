"""A process that trains one job, and ends when its parent does."""

import contextlib
import faulthandler
import gc
import os
import pickle
import signal
import sys
import threading
from collections.abc import Iterator
from multiprocessing.connection import Connection
from pathlib import Path

from repertoire.core.orphans import die_with_parent
from repertoire.launch.compile_cache import repair_on_reading
from repertoire.launch.endings import Ended, Message

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_PREALLOCATE = "XLA_PYTHON_CLIENT_PREALLOCATE"


def worker_environment() -> dict[str, str]:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "repertoire"
    defaults = {
        "JAX_COMPILATION_CACHE_DIR": str(cache),
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
        # So that several runs can share a GPU.
        _PREALLOCATE: "false",
        "PYGAME_HIDE_SUPPORT_PROMPT": "1",
    }
    # POT takes seconds to import the frameworks that it finds, and only NumPy is needed.
    defaults |= {f"POT_BACKEND_DISABLE_{b}": "1" for b in ("PYTORCH", "JAX", "CUPY", "TENSORFLOW")}
    # One thread is faster on networks this small, and keeps results independent of the cores.
    threads = ("PJRT_NPROC", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
    environment = defaults | dict(os.environ) | dict.fromkeys(threads, "1")
    # Acting runs on the CPU. The first platform listed stays the default.
    if (platforms := environment.get("JAX_PLATFORMS")) and "cpu" not in platforms.split(","):
        environment["JAX_PLATFORMS"] = f"{platforms},cpu"
    return environment


@contextlib.contextmanager
def sharing_the_gpu() -> Iterator[None]:
    """If JAX starts in the user's process meanwhile, it does not take most of a GPU's memory."""
    with contextlib.ExitStack() as undo:
        if _PREALLOCATE not in os.environ:
            os.environ[_PREALLOCATE] = "false"
            undo.callback(os.environ.pop, _PREALLOCATE)
        yield


def configure_jax() -> None:
    """For a process of our own, before JAX first computes."""
    import jax

    # Handing a tiny computation to another thread costs more than doing it. JAX does not read this
    # option from the environment.
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    repair_on_reading(Path(os.environ["JAX_COMPILATION_CACHE_DIR"]))


def main(connection: Connection) -> None:
    die_with_parent()
    # The parent asks where a worker that does not stop is stuck. This answers without the GIL.
    faulthandler.register(signal.SIGUSR1, all_threads=False, chain=True)
    stops: list[int] = []
    for number in STOP_SIGNALS:
        signal.signal(number, lambda received, _: stops.append(received))
    signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)

    def listen() -> None:
        try:
            while True:
                stops.append(connection.recv())
        except (EOFError, OSError):
            # The parent is gone. Stopping dead is safe at any moment.
            os._exit(1)

    def emit(event: Message) -> None:
        try:
            connection.send(event)
        except OSError:
            os._exit(1)

    # What imports make lives for ever, so searching it for garbage only costs time.
    gc.disable()
    configure_jax()
    # Imported here, so that a signal during the slow import is already handled.
    from repertoire.launch.attempt import attempt
    from repertoire.similarity.wasserstein import solver

    if not connection.poll():
        # Most jobs need it, and there is nothing else to do yet.
        solver()
    gc.freeze()
    gc.enable()
    try:
        sys.path[:], content = connection.recv()
    except (EOFError, OSError):
        return
    threading.Thread(target=listen, daemon=True).start()
    try:
        job = pickle.loads(content)
    except Exception as error:
        emit(Ended(f"A worker could not load the job: {type(error).__name__}: {error}"))
    else:
        ended = attempt(job, emit, stops)
        # The parent ends this process on hearing that, and an environment may have printed.
        sys.stdout.flush()
        emit(ended)


if __name__ == "__main__":
    main(Connection(int(sys.argv[1])))
