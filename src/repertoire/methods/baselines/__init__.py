"""The field's other lifelong methods."""
