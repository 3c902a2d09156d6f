"""One job: the budget and evaluation loop, its tables and its checkpoints."""
