"""Starting a task from a controller or from recorded episodes."""
