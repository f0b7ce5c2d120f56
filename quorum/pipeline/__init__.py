"""Wiring: from settings to a finished run."""
