"""Collecting human labels: the web service, offline packets and imports."""
