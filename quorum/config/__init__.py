"""Validated settings, and the Hydra composition that produces them."""
