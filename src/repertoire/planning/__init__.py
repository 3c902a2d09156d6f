"""From what a user asked for to a list of checked jobs."""
