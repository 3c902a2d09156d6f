"""Questions that take several runs, or a finished one, to answer."""
