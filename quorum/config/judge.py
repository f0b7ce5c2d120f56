"""Settings of a paid or served API, and of a judge behind one."""

from functools import cached_property

from pydantic import Field

from quorum.config.base import Settings
from quorum.keys import digest


class Price(Settings):
    """US dollars per million tokens."""

    input: float = Field(ge=0)
    output: float = Field(ge=0)


class Endpoint(Settings):
    """How to reach a model over HTTP. It names the variable that holds the key, never the key."""

    provider: str
    model: str
    base_url: str | None = None
    api_key_env: str | None = None
    rpm: float | None = Field(default=None, gt=0)
    tpm: float | None = Field(default=None, gt=0)
    concurrency: int = Field(default=32, ge=1)
    timeout: float = Field(default=180, gt=0)
    price: Price | None = None
    effort: str | None = None


class JudgeConfig(Endpoint):
    name: str
    # The maker's model family, to flag a judge that may favour its relatives.
    family: str | None = None
    pack: int = Field(default=20, ge=1)
    temperature: float | None = Field(default=None, ge=0)
    max_tokens: int | None = Field(default=None, ge=1)
    batch: bool = False

    @property
    def is_metric(self) -> bool:
        return self.provider == "chrf"

    @cached_property
    def fingerprint(self) -> str:
        """Covers every setting that can change a judgment, and none that only changes its speed."""
        return digest(
            self.name,
            self.provider,
            self.model,
            self.effort,
            self.temperature,
            self.max_tokens,
            self.pack,
        )
