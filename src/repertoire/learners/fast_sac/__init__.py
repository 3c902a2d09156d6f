"""Soft actor-critic, arranged for the least time to a solved task on one core."""
