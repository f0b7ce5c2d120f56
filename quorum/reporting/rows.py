"""The rows of report.json."""

from pydantic import BaseModel, ConfigDict


class Row(BaseModel):
    """What is not known is null: a NaN is refused."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class LeaderboardRow(Row):
    task: str
    language: str
    provider: str
    model: str
    rating: float | None
    ci_low: float | None
    ci_high: float | None
    rank_low: int | None
    rank_high: int | None
    # None for a table of votes whose origin Quorum does not know.
    tier: str | None = None
    signature: str | None = None
    note: str | None = None
