"""Lifelong RL."""
