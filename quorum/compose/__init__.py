"""Compose overrides, manifests and the config groups in conf/ into validated settings."""

from quorum.compose.jobs import as_yaml, compose
from quorum.compose.members import load_judge
from quorum.compose.values import as_overrides

__all__ = ["as_overrides", "as_yaml", "compose", "load_judge"]
