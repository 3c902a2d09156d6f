"""Acting for a learner in environments, a whole rollout at a time."""
