"""When sampling ends."""

from typing import Literal

from pydantic import Field

from quorum.config.base import Settings


class StopConfig(Settings):
    rule: Literal["precision", "decide", "rank", "all"] = "precision"
    # The most items per comparison. None: all of the data.
    cap: int | None = Field(default=150, ge=1)
    # Items between two looks at the result.
    look: int = Field(default=20, ge=1)
    half_width: float = Field(default=0.08, gt=0, lt=0.5)
    scope: Literal["language", "pooled"] = "language"
    # `decide` and `rank`: the chance of naming a winner between equal models, over all looks.
    alpha: float = Field(default=0.05, ge=1e-6, lt=0.5)
    # Models whose win rate lies within 0.5 ± margin are equivalent.
    margin: float = Field(default=0.05, ge=0, lt=0.5)
    # `rank`: the budget, as items per pair on average. None: until the order is settled.
    mean_items: int | None = Field(default=80, ge=1)
    # With a larger share of its items missing, a comparison names no winner.
    max_missing: float = Field(default=0.1, ge=0, le=1)
    # Ask for the second order only where the first was no tie.
    skip_second_on_tie: bool = False
    # The lower caps under which this run ran before, oldest first. Filled in on resuming.
    earlier_caps: tuple[int, ...] = ()
