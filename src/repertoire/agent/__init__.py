"""The agent: a method, a learner and a library. It never sees an environment."""
