"""Curricula, spaces, stepping and the benchmarks."""
