"""Requests to paid APIs, and the money set aside for them."""

from dataclasses import dataclass

from quorum.records.base import Record


@dataclass(slots=True, kw_only=True)
class Call(Record):
    """One HTTP attempt, or one member of a batch. `created_at` is when it ended."""

    table = "calls"
    per_run = True

    key: str
    # The name of the judge, or of the hosted candidate.
    provider: str
    model: str
    model_version: str | None = None
    n_items: int
    # 0 for a first try.
    retry: int = 0
    batch: bool = False
    # All input, the cached part included, and all output, thinking included.
    input_tokens: int = 0
    cached_tokens: int = 0
    output_tokens: int = 0
    thinking_tokens: int = 0
    # None where the price is unknown.
    usd: float | None = None
    seconds: float
    error: str | None = None
    raw_reply: str | None = None
