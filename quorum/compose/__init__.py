"""From overrides, manifests and the Hydra groups in conf/ to validated settings."""

from quorum.compose.jobs import compose
from quorum.compose.members import load_judge

__all__ = ["compose", "load_judge"]
