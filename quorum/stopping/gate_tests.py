"""The two tests of `stop=gate` at one look: of the win rate, and of serious errors."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from quorum.config.stop import StopConfig
from quorum.stats.noninferiority import score_interval, score_statistic, unseen_share
from quorum.stats.wilson import Interval, tally
from quorum.stopping.comparisons import (
    GateFigures,
    MarginFinding,
    Outcomes,
    SeriousErrors,
    Shortage,
)
from quorum.stopping.frame import Evidence
from quorum.stopping.rule import StopRule
from quorum.stopping.schedule import Schedule

# Any one language can fail a release, so each may do so by chance this much more rarely.
LANGUAGES_ALLOWED_FOR = 30


def one_sided_z(schedule: Schedule, n: int, share: float = 1) -> float:
    return schedule.z(n, alpha=2 * share * schedule.stop.alpha)


@dataclass(frozen=True)
class MarginTest:
    """Whether the win rate, with a tie as half a win, is surely above a bar or surely below it."""

    # Over one comparison.
    rule: StopRule
    outcomes: Outcomes

    @property
    def stop(self) -> StopConfig:
        return self.rule.frames[0].stratum.stop

    @property
    def bar(self) -> float:
        return 0.5 - self.stop.margin

    @property
    def failing_bar(self) -> float:
        return self.bar

    @property
    def rate(self) -> float | None:
        return float(np.nanmean(self.outcomes)) if tally(self.outcomes).sampled else None

    @cached_property
    def passes(self) -> bool:
        return self._statistic(self._at_worst, self.bar) >= self.pass_z

    @cached_property
    def fails(self) -> bool:
        return self._statistic(self._at_best, self.failing_bar) < -self.fail_z

    @property
    def short_of(self) -> Shortage | None:
        """What an open test lacks: documents, if as many independent items would have passed."""
        if self.passes or self.fails:
            return None
        z = one_sided_z(self.rule.schedule, len(self.outcomes))
        return "documents" if self._statistic(self._at_worst, self.bar) >= z else "items"

    @property
    def bounds(self) -> Interval:
        """It passes if the lower reaches `bar`, and fails if the upper is below `failing_bar`."""
        worst, best = tally(self._at_worst), tally(self._at_best)
        return Interval(
            score_interval(worst.wins, worst.losses, worst.sampled, self.pass_z).low,
            score_interval(best.wins, best.losses, best.sampled, self.fail_z).high,
        )

    @cached_property
    def pass_z(self) -> float:
        return self._critical(self._at_worst, 1)

    @cached_property
    def fail_z(self) -> float:
        return self._critical(self._at_best, 1 / LANGUAGES_ALLOWED_FOR)

    @cached_property
    def _at_worst(self) -> Outcomes:
        return np.nan_to_num(self.outcomes, nan=0)

    @cached_property
    def _at_best(self) -> Outcomes:
        """Missing items are left out, or taken as wins where there are too many."""
        missing = Evidence(self.rule.frames, [self.outcomes]).counts.missing_share
        too_many = missing > self.stop.max_missing
        return np.nan_to_num(self.outcomes, nan=1) if too_many else self.outcomes

    def _statistic(self, outcomes: Outcomes, bar: float) -> float:
        counts = tally(outcomes)
        n = counts.sampled
        return score_statistic(counts.wins, counts.losses, n, bar) if n else 0

    def _critical(self, outcomes: Outcomes, share: float) -> float:
        z = one_sided_z(self.rule.schedule, len(outcomes), share)
        return self.rule.evidence([outcomes]).margin_z(z)


class HarmTest(MarginTest):
    """The same test where a loss is a serious error that only the model has, and a win the reverse.

    It passes if they surely rise by less than `stop.harm`, and fails if they surely rise. They are
    too rare to show how they gather in documents, so it also allows for documents not yet seen.
    """

    @property
    def bar(self) -> float:
        return 0.5 - (self.stop.harm or 0) / 2

    @property
    def failing_bar(self) -> float:
        return 0.5

    @cached_property
    def passes(self) -> bool:
        return self._least >= self.bar and super().passes

    @property
    def bounds(self) -> Interval:
        low, high = super().bounds
        return Interval(min(low, self._least), high)

    @property
    def _least(self) -> float:
        """The lowest rate, if unseen documents have serious errors throughout."""
        n_clusters = self.rule.frames[0].n_clusters(len(self.outcomes))
        unseen = unseen_share(n_clusters, self.stop.alpha)
        return max(float(self._at_worst.mean()), 0.5) - unseen / 2 if n_clusters else 0

    def _critical(self, outcomes: Outcomes, share: float) -> float:
        if tally(outcomes).decisive:
            return super()._critical(outcomes, share)
        return one_sided_z(self.rule.schedule, len(outcomes), share)

    @property
    def figures(self) -> SeriousErrors:
        counts, (low, high) = tally(self.outcomes), self.bounds
        return SeriousErrors(
            allowed=self.stop.harm or 0,
            n=counts.sampled,
            n_added=counts.losses,
            n_mended=counts.wins,
            n_missing=counts.missing,
            rise_low=1 - 2 * high,
            rise_high=1 - 2 * low,
            short_of=self.short_of,
        )


@dataclass(frozen=True)
class GateTests:
    """Both must pass at one look, which needs no correction (Berger, 1982). Either can fail."""

    margin: MarginTest
    harm: HarmTest | None

    @property
    def finding(self) -> MarginFinding:
        if self.margin.fails:
            return "worse_than_margin"
        if self.harm and self.harm.fails:
            return "more_serious_errors"
        if not self.margin.passes:
            return "margin_open"
        return "harm_open" if self.harm and not self.harm.passes else "no_worse"

    @property
    def is_open(self) -> bool:
        return self.finding in ("margin_open", "harm_open")

    @property
    def figures(self) -> GateFigures:
        margin = self.margin
        serious = self.harm.figures if self.harm else None
        return GateFigures(margin.rate, *margin.bounds, margin.short_of, serious)
