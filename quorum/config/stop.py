"""When sampling ends."""

from typing import Literal

from pydantic import Field

from quorum.config.base import Settings

# Up to this share, a winner must hold whoever won the missing items. A higher `max_missing` says
# that failures have nothing to do with who won.
MAX_MISSING = 0.1
# What a run records of its own history, and users cannot set.
RECORDED = ("earlier_caps", "estimator")


class StopConfig(Settings):
    """A rule may have other defaults, and checks of its own: `stop_settings` applies those."""

    rule: str = "precision"
    # The most items per comparison. None: all of the data.
    cap: int | None = Field(default=150, ge=1)
    # Items between two looks at the result.
    look: int = Field(default=20, ge=1)
    half_width: float = Field(default=0.08, gt=0, lt=0.5)
    scope: Literal["language", "pooled"] = "language"
    # `decide` and `rank`: the chance of naming a winner between equal models, over all looks.
    # `best`: the chance of dropping the best model, over all looks and models.
    alpha: float = Field(default=0.05, ge=1e-6, lt=0.5)
    # Models whose win rate lies within 0.5 ± margin are equivalent. `gate` passes so much worse.
    margin: float = Field(default=0.05, ge=0, lt=0.5)
    # `gate`: the most by which serious errors may rise, as a share of all items. None: no test.
    harm: float | None = Field(default=None, ge=0.005, lt=1)
    # `rank`: the budget, as items per pair on average. None: until the order is settled.
    mean_items: int | None = Field(default=80, ge=1)
    # With a larger share missing of the items that needed a judge, no winner is named.
    max_missing: float = Field(default=MAX_MISSING, ge=0, le=1)
    # Ask for the second order only where the first was no tie.
    skip_second_on_tie: bool = False
    # The lower caps under which this run ran before, oldest first. Filled in on resuming.
    earlier_caps: tuple[int, ...] = ()
    # The estimator behind the intervals on which the rule stops. A run keeps the one that it began
    # with, so that it stops where it did. Reported figures always use the jackknife.
    estimator: Literal["jackknife", "design_effect", "independent"] = "jackknife"
