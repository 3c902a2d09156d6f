"""The parts that `Reuse` is a recipe over: embed, select, compose and the stored form."""
