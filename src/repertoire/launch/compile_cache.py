"""Repairing JAX's cache of compiled code."""

import contextlib
import glob
import re
import warnings
from pathlib import Path
from typing import Any

_UNREADABLE = "Error reading persistent compilation cache entry for '(.+?)'"


def repair_on_reading(cache: Path) -> None:
    """Delete the entries that JAX cannot read, so that it writes them anew.

    A process killed while caching leaves half a file, and JAX never replaces one. Its warning names
    only the function, so that function's other entries go too.
    """
    show = warnings.showwarning

    def repair_or_show(message: Warning | str, *details: Any, **options: Any) -> None:
        if not (unreadable := re.match(_UNREADABLE, str(message))):
            return show(message, *details, **options)
        for entry in cache.glob(f"{glob.escape(unreadable[1])}-*-cache"):
            # Another worker may have been quicker, and the cache may be read-only.
            with contextlib.suppress(OSError):
                entry.unlink()
        return None

    warnings.showwarning = repair_or_show
    warnings.filterwarnings("always", _UNREADABLE)
    warnings.filterwarnings("ignore", "Error writing persistent compilation cache")
