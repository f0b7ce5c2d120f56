"""Where items come from."""

from quorum.config.base import Settings


class DatasetConfig(Settings):
    name: str
    path: str | None = None
