"""One comparison's outcomes, with the stop rule under which they were sampled."""

from dataclasses import dataclass, field
from functools import cached_property

from quorum.config.plan import Stratum
from quorum.stats.arrays import Codes
from quorum.stats.stopping import Correction, correction
from quorum.stats.wilson import Tally, tally
from quorum.stopping.comparisons import Comparison, Conclusion, Outcomes
from quorum.stopping.frame import Evidence, SamplingFrame
from quorum.stopping.schedule import Schedule


@dataclass(frozen=True)
class Sample:
    """The input of pooled rates and ratings. It caches its statistics, so make it once."""

    frame: SamplingFrame
    outcomes: Outcomes
    conclusion: Conclusion
    # As `StopRule.harms`.
    harms: Outcomes | None = field(default=None, kw_only=True)

    @property
    def stratum(self) -> Stratum:
        return self.frame.stratum

    @property
    def comparison(self) -> Comparison:
        return self.frame.comparison

    @property
    def schedule(self) -> Schedule:
        return self.frame.schedule

    @property
    def positions(self) -> Codes:
        """Each outcome's place in the run's order."""
        return self.frame.first_positions(len(self.outcomes))

    def seen_from(self, model: str) -> tuple[Outcomes, Outcomes | None]:
        """`outcomes` and `harms` from the side of either model."""
        if model == self.comparison.model:
            return self.outcomes, self.harms
        return 1 - self.outcomes, None if self.harms is None else 1 - self.harms

    @cached_property
    def observed(self) -> Evidence:
        return Evidence([self.frame], [self.outcomes])

    @property
    def counts(self) -> Tally:
        return self.observed.counts

    @property
    def finished(self) -> bool:
        return self.conclusion.finished

    @property
    def stops_alone(self) -> bool:
        rule, is_whole = self.frame.rule, self.frame.positions is None
        is_alone = self.stratum.stop.scope == "language" and not rule.samples_all_pairs
        return is_whole and is_alone and rule.stops_early

    @cached_property
    def correction(self) -> Correction | None:
        """The Rao-Blackwell correction of the win rate for the rule's stops."""
        if not self.stops_alone:
            return None
        passed, rule = [], self.frame.rule([self.frame]).given([self.harms])
        for seen in (self.outcomes[:n] for n in self.schedule.looks if n < len(self.outcomes)):
            look = rule.boundary(seen)
            # Otherwise it was missing items, not the boundary, that made the rule go on.
            if look and look.goes_on[tally(seen).wins]:
                passed.append(look)
        return correction(self.counts.wins, self.counts.decisive, passed)
