"""Stored policies: format, compression and export."""
