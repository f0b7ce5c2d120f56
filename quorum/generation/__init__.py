"""Engines, and the Ray Data stage that runs them."""
