"""The run folder: its format, reader and writer."""
