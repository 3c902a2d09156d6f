"""The lifelong loop, and planning, resuming and executing runs."""
