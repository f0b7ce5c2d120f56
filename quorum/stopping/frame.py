"""What a stop rule knows of a comparison beforehand, and what outcomes then show."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from quorum.config.plan import Stratum
from quorum.stats import win_rates
from quorum.stats.arrays import Codes, Flags
from quorum.stats.clusters import Clusters, shared_codes
from quorum.stats.jackknife import JackknifeEstimate, difference
from quorum.stats.noninferiority import clustered_z
from quorum.stats.stopping import Correction
from quorum.stats.wilson import Interval, Tally, tally
from quorum.stats.win_rates import Verdicts, WinRate
from quorum.stopping.comparisons import Comparison, Note, Outcomes
from quorum.stopping.schedule import Schedule, schedule_of

if TYPE_CHECKING:
    from quorum.stopping.rule import StopRule


@dataclass(frozen=True)
class SamplingFrame:
    """A comparison's sampling frame: its items in the run's order, and its settings."""

    stratum: Stratum
    # The one that `stratum.stop` names.
    rule: "type[StopRule]"
    comparison: Comparison
    # Of all the language's items.
    clusters: Clusters
    # For the first n items, whether the two models' outputs are identical.
    identical: Callable[[int], Flags]
    # Its judge sees one order of each pair.
    one_order: bool = False
    # Where its items lie in the run's order, if they are only some.
    positions: Codes | None = None
    # Its stop rule reads `harm`, and its judge can tell a serious error.
    tests_harm: bool = False

    @cached_property
    def schedule(self) -> Schedule:
        stop = self.stratum.stop
        # A taste for one slot makes unequal models look alike, so none are called equivalent.
        margin = 0.0 if self.one_order else stop.margin
        changes = {"margin": margin, "alpha": self.rule.alpha(self.stratum)}
        return schedule_of(self.rule, stop.model_copy(update=changes), self.stratum.n_items)

    def n_clusters(self, n: int) -> int:
        """Among the first `n` items."""
        return len(np.unique(self.clusters.codes[:n]))

    def first_positions(self, n: int) -> Codes:
        return np.arange(n) if self.positions is None else self.positions[:n]

    def take(self, positions: Codes) -> "SamplingFrame":
        """The frame of the items at these positions alone."""

        def identical(n: int) -> Flags:
            return self.identical(positions.max(initial=-1) + 1)[positions[:n]]

        places = positions if self.positions is None else self.positions[positions]
        return replace(self, identical=identical, positions=places)


@dataclass(frozen=True)
class Evidence:
    """The outcomes of one comparison, or of one pair in several languages, as evidence.

    Every rule and every report takes its intervals from here.
    """

    frames: Sequence[SamplingFrame]
    outcomes: Sequence[Outcomes]
    corrections: Sequence[Correction | None] = ()
    # Per frame, the cluster of each of its language's items, where the numbers must match others'.
    cluster_codes: Sequence[Codes] = ()
    # The note for a comparison that stopped on this evidence where the report's interval would not.
    stop_note: ClassVar[Note | None] = None

    @property
    def n(self) -> int:
        """The item count of the look."""
        return max(map(len, self.outcomes))

    @cached_property
    def codes(self) -> Sequence[Codes]:
        return self.cluster_codes or shared_codes(tuple(frame.clusters for frame in self.frames))

    @cached_property
    def verdicts(self) -> list[Verdicts]:
        """Judges of one language share its weight."""
        judges = Counter(frame.comparison.language for frame in self.frames)
        corrections = self.corrections or [None] * len(self.frames)
        return [
            Verdicts(
                seen,
                codes[frame.first_positions(len(seen))],
                frame.stratum.weight / judges[frame.comparison.language],
                correction=fix,
            )
            for frame, codes, seen, fix in zip(
                self.frames, self.codes, self.outcomes, corrections, strict=True
            )
        ]

    @cached_property
    def counts(self) -> Tally:
        """Summed without weights. Identical outputs are counted only if anything is missing."""
        counts = sum(map(tally, self.outcomes), Tally(0, 0))
        if not counts.missing:
            return counts
        parts = zip(self.frames, self.outcomes, strict=True)
        same = sum(int((frame.identical(len(seen)) & (seen == 0.5)).sum()) for frame, seen in parts)
        return replace(counts, identical=same)

    @cached_property
    def rate(self) -> WinRate | None:
        """With ties left out."""
        return win_rates.win_rate(self.verdicts)

    @cached_property
    def half_rate(self) -> JackknifeEstimate | None:
        """With ties as half a win."""
        return win_rates.estimate(self.verdicts, with_ties=True)

    def half_interval(self, z: float) -> Interval | None:
        decisive = win_rates.decisive_share(self.verdicts)
        half = self.half_rate
        return win_rates.with_ties_interval(half, self.rate, decisive, z) if half else None

    @cached_property
    def n_clusters(self) -> int:
        """Those with a win or a loss that counts."""
        counting = (v for v in self.verdicts if v.weight or len(self.verdicts) == 1)
        decisive = [v.clusters[np.abs(v.outcomes - 0.5) > 0] for v in counting]
        return len(np.unique(np.concatenate(decisive))) if decisive else 0

    def design_effect(self, z: float) -> float:
        """How many decisive items are worth one independent item, in an interval at `z`."""
        return self.counts.decisive / self.rate.size.at(z) if self.rate else 1

    def margin_z(self, z: float) -> float:
        """`z` for one comparison's margin test, widened where its items come in clusters."""
        (seen,) = self.verdicts
        return z if seen.is_independent else clustered_z(z, seen.outcomes, seen.clusters)

    def first(self, n: int) -> "Evidence":
        """What was known after `n` items."""
        return replace(self, outcomes=[seen[:n] for seen in self.outcomes], corrections=())

    def filled(self, missing_as: float) -> "Evidence":
        """With this outcome in place of each missing one."""
        if not self.counts.missing:
            return self
        outcomes = [np.nan_to_num(seen, nan=missing_as) for seen in self.outcomes]
        return replace(self, outcomes=outcomes)

    def worst_case(self, z: float) -> Interval:
        """The interval whoever won the missing items: from all lost to all won (Manski, 1989)."""
        lost, won = self.filled(0).rate, self.filled(1).rate
        return Interval(lost.interval(z).low if lost else 0, won.interval(z).high if won else 1)

    def p_value_of_gap(self, other: "Evidence") -> float:
        """For the gap to the win rate on other items, whoever won the missing ones."""
        for high, low in ((self, other), (other, self)):
            ours, theirs = (win_rates.estimate(o.verdicts) for o in (high.filled(0), low.filled(1)))
            if ours and theirs and ours.value > theirs.value:
                return difference(ours, theirs, share_items=False).p_value
        return 1
