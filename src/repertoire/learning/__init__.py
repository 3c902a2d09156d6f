"""`repertoire learn`: growing one library in place."""
