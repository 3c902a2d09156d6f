"""Lifelong methods, each behind the interface in `base`."""
