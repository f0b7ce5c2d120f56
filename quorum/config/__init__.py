"""Validated settings: what a user may ask for, and the plan that a run stores."""
