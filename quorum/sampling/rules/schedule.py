"""When a rule looks at the result, and the critical value that it uses there."""

from dataclasses import dataclass
from functools import cached_property

from quorum.config.stop import StopConfig
from quorum.stats.boundaries import anytime_z, critical_z, one_look_z
from quorum.stats.wilson import Z_95

# The share of `alpha` that the first cap leaves for raised ones. Each raise spends half of the rest.
RESERVE = 0.1


@dataclass(frozen=True)
class Schedule:
    stop: StopConfig
    n_items: int

    @property
    def limit(self) -> int:
        return min(self.stop.cap or self.n_items, self.n_items)

    @property
    def stops_on_winner(self) -> bool:
        return self.stop.rule in ("decide", "rank")

    @cached_property
    def caps(self) -> tuple[int, ...]:
        """Every cap under which the run has been read, ending with the present one."""
        return (*sorted({cap for cap in self.stop.earlier_caps if cap < self.limit}), self.limit)

    @cached_property
    def looks(self) -> tuple[int, ...]:
        if self.stop.rule == "all":
            return (self.limit,)
        ends = self.caps if self.stops_on_winner else (self.limit,)
        return tuple(sorted({*range(self.stop.look, self.limit, self.stop.look), *ends}))

    def after(self, n: int) -> int | None:
        """The item count of the look that follows `n` items."""
        return next((look for look in self.looks if look > n), None)

    def z(self, n: int, alpha: float | None = None) -> float:
        """The critical value at the look after `n` items, for the rule's error rate or `alpha`."""
        if not self.stops_on_winner:
            return Z_95 if alpha is None else one_look_z(alpha)
        looks, share = self._stages[self._stage_of(n)]
        return critical_z(looks, share * (alpha or self.stop.alpha))

    def unplanned_z(self, n: int) -> float:
        """The critical value where a budget or an outage ended sampling, at any item."""
        share = self._stages[self._stage_of(n)][1] if self.stops_on_winner else 1
        return max(anytime_z(self.limit, share * self.stop.alpha), self.z(n))

    def _stage_of(self, n: int) -> int:
        return sum(cap < n for cap in self.caps[:-1])

    @cached_property
    def _stages(self) -> list[tuple[tuple[int, ...], float]]:
        """Per cap, the looks that it added and their share of the error rate."""
        stages, left, start = [], 1.0, 0
        for cap in self.caps:
            # A cap that covers all of the data cannot be raised, so it keeps nothing back.
            kept = 0 if cap == self.n_items else left / 2 if start else RESERVE
            stages.append((tuple(n for n in self.looks if start < n <= cap), left - kept))
            left, start = kept, cap
        return stages
