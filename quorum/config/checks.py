"""The settings of each deterministic check."""

from quorum.config.base import Settings


class Check(Settings):
    type: str
    blocking: bool = False
