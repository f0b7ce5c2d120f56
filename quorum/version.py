"""The one place that states Quorum's version."""

__version__ = "0.1.0"
