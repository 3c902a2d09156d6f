"""Looking after one library: growing it in place, calibrating it and consolidating it."""
