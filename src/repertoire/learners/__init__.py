"""Reinforcement learners. They are handed models and tasks, and know no method by name."""
