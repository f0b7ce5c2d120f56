"""When sampling ends."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import Field, model_validator

from quorum.config.base import Settings
from quorum.core.registry import Registry

if TYPE_CHECKING:
    from quorum.stopping.rule import StopRule

# Up to this share, a winner must hold whoever won the missing items. A higher `max_missing` says
# that failures have nothing to do with who won.
MAX_MISSING = 0.1
# What a run records of its own history, and users cannot set.
RECORDED = ("earlier_caps", "estimator")


def stop_rules() -> "Registry[type[StopRule]]":
    """A rule has defaults and checks of its own, so settings import the rules, on first use."""
    from quorum.stopping.registry import RULES

    return RULES


class StopConfig(Settings):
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

    @property
    def traits(self) -> "type[StopRule]":
        """The rule's class."""
        return stop_rules().find(self.rule)

    @model_validator(mode="before")
    @classmethod
    def _with_defaults_of_rule(cls, data: Any) -> Any:
        if not isinstance(data, Mapping) or "rule" not in data:
            return data
        return {**stop_rules().find(str(data["rule"])).defaults(data), **data}

    @model_validator(mode="after")
    def _suits_rule(self) -> Self:
        self.traits.check(self)
        return self
