"""Metrics and statistics of run folders."""
