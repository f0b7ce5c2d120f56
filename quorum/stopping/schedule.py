"""A stop rule's looks, and its critical value at each.

Rules that stop on a winner use Pocock boundaries. Each raised cap spends a share of what is left
of `alpha`, so the shares add up to at most `alpha` (Bonferroni's inequality).
"""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

from quorum.config.stop import StopConfig
from quorum.stats.boundaries import anytime_z, critical_z, one_look_z
from quorum.stats.multiplicity import p_value
from quorum.stats.wilson import Z_95

if TYPE_CHECKING:
    from quorum.stopping.rule import StopRule

# The share of `alpha` that the first cap leaves for raised ones. A raise spends half of the rest.
RESERVE = 0.1
# After so many raises the rest shrinks harmonically, as halving would leave too little to compute.
_HALVINGS = 10
# A few dozen looks at growing data cost about as much error as this many independent ones.
_INDEPENDENT_LOOKS = 6


@dataclass(frozen=True)
class Schedule:
    rule: "type[StopRule]"
    stop: StopConfig
    n_items: int

    @property
    def limit(self) -> int:
        return min(self.stop.cap or self.n_items, self.n_items)

    @property
    def stops_on_winner(self) -> bool:
        return self.rule.stops_on_winner

    @cached_property
    def caps(self) -> tuple[int, ...]:
        """Every cap under which the run has been read, ending with the present one."""
        return (*sorted({cap for cap in self.stop.earlier_caps if cap < self.limit}), self.limit)

    @cached_property
    def looks(self) -> tuple[int, ...]:
        if not self.rule.stops_early:
            return (self.limit,)
        ends = self.caps if self.stops_on_winner else (self.limit,)
        return tuple(sorted({*range(self.stop.look, self.limit, self.stop.look), *ends}))

    def after(self, n: int) -> int | None:
        """The item count of the look that follows `n` items."""
        return self.looks[bisect_right(self.looks, n)] if n < self.limit else None

    def z(self, n: int, alpha: float | None = None) -> float:
        """The critical value at the look that comes with `n` items, at the rule's or this alpha."""
        if not self.stops_on_winner:
            return Z_95
        looks, share = self._stages[self._stage_of(n)]
        return critical_z(looks, share * (alpha or self.stop.alpha))

    def final_z(self, n: int) -> float:
        """The critical value for a result that is read once, when sampling under a cap is over."""
        if not self.stops_on_winner and not self._stage_of(n):
            return Z_95
        return one_look_z(self._stages[self._stage_of(n)][1] * self.stop.alpha)

    def unplanned_z(self, n: int) -> float:
        """The critical value where a budget or an outage ended sampling, at any item."""
        share = self._stages[self._stage_of(n)][1] if self.stops_on_winner else 1
        return max(anytime_z(self.limit, share * self.stop.alpha), self.z(n))

    @property
    def z_after_raise(self) -> float:
        """Roughly the critical value that a raised cap would bring."""
        share = _reserve_after(len(self.caps) - 1) - _reserve_after(len(self.caps))
        looks = _INDEPENDENT_LOOKS if self.stops_on_winner else 1
        return one_look_z(self.stop.alpha * share / looks)

    def p_value(self, statistic: float, n: int, finished: bool) -> float:
        """The least error rate at which this schedule would name a winner after `n` items."""
        looks, share = self._stages[self._stage_of(n)]
        if not self.stops_on_winner:
            looks, share = (), share if self._stage_of(n) else 1
        if not finished:
            # Any item may have been the last, so each counts as a look.
            return min(self.limit * p_value(statistic) / share, 1)
        return min(p_value(statistic, looks) / share, 1)

    def _stage_of(self, n: int) -> int:
        return sum(cap < n for cap in self.caps[:-1])

    @cached_property
    def _stages(self) -> list[tuple[tuple[int, ...], float]]:
        """Per cap, the looks that it added and their share of the error rate."""
        stages, left, start = [], 1.0, 0
        for raises, cap in enumerate(self.caps):
            # A cap that covers all of the data cannot be raised, so it keeps nothing back.
            kept = 0 if cap == self.n_items else _reserve_after(raises)
            stages.append((tuple(n for n in self.looks if start < n <= cap), left - kept))
            left, start = kept, cap
        return stages


def _reserve_after(raises: int) -> float:
    return RESERVE / 2 ** min(raises, _HALVINGS) / max(1, raises - _HALVINGS + 1)


# Comparisons with equal settings share a schedule, and so what it has worked out.
schedule_of: Callable[..., Schedule] = lru_cache(1024)(Schedule)


def joint_schedule(schedules: Sequence[Schedule]) -> Schedule:
    """The schedule of languages that are sampled together: the strictest of their settings."""
    if len(schedules) == 1:
        return schedules[0]
    longest = max(schedules, key=lambda schedule: (schedule.limit, schedule.n_items))
    stops = [schedule.stop for schedule in schedules]
    strictest = {
        key: min(getattr(stop, key) for stop in stops)
        for key in ("half_width", "alpha", "margin", "max_missing")
    }
    earlier = tuple(sorted({cap for stop in stops for cap in stop.earlier_caps}))
    stop = longest.stop.model_copy(update={**strictest, "earlier_caps": earlier})
    return schedule_of(longest.rule, stop, longest.n_items)
