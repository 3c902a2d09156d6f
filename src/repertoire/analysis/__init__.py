"""Metrics, statistics and the report. Reads run folders and trains nothing."""
