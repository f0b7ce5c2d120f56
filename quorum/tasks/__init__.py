"""Data sets, users' files, task definitions and prompt rendering."""
