"""Playing stored policies in their tasks, to score or film them."""
