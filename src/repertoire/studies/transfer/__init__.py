"""How much each task's policy helps each later task."""
