"""Telling from a few steps which task they come from, and when that changes."""
