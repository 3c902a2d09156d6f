"""Carrying jobs out: locks, processes, Ray and progress."""
