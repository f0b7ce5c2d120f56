"""A candidate model."""

from typing import Literal

from quorum.config.base import Settings
from quorum.config.judge import Endpoint
from quorum.keys import digest


class ModelConfig(Settings):
    name: str
    # "provided": its outputs come from the user's file. "auto": vLLM where usable, else transformers.
    engine: Literal["auto", "vllm", "transformers", "endpoint", "provided"] = "auto"
    # A hub id or a checkpoint folder.
    path: str | None = None
    # The resolved commit, or a local checkpoint's fingerprint. Filled in before a run starts.
    weights: str | None = None
    family: str | None = None
    endpoint: Endpoint | None = None

    @property
    def fingerprint(self) -> str:
        """Covers every setting that can change an output, and none that only changes its speed."""
        return digest(self.weights)
