"""Whether carrying knowledge from task to task pays."""
