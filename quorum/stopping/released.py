"""The intervals on which release 0.1.0 stopped sampling.

A stored run is replayed, and must stop where it did. `StopRule.evidence` is the only caller, and no
reported figure comes from here.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from quorum.stats.arrays import Codes, Floats, numbered, sums
from quorum.stats.jackknife import SampleSize
from quorum.stats.wilson import Interval, Tally, tally
from quorum.stats.win_rates import Verdicts, WinRate, win_rate
from quorum.stopping.comparisons import Note
from quorum.stopping.frame import Evidence

_NOTE = Note(
    "legacy_stop",
    "Quorum 0.1.0 stopped here on a narrower interval. A new run_id goes on from its verdicts.",
)


@dataclass(frozen=True)
class _Smallest(SampleSize):
    """The smaller of the large-sample size and the one from the design effect."""

    other: SampleSize

    def at(self, z: float) -> float:
        return min(super().at(z), self.other.at(z))


def _rate(languages: Sequence[Verdicts], by_design: bool) -> WinRate | None:
    """`by_design`: Kish's design effect applies too, where the data is untidy."""
    if not (today := win_rate(languages)):
        return None
    alone = len(languages) == 1
    languages = [v for v in languages if (alone or v.weight > 0) and tally(v.outcomes).sampled]
    counts = [tally(one.outcomes) for one in languages]
    outcomes = np.concatenate([one.outcomes for one in languages])
    judged = ~np.isnan(outcomes)
    codes = np.concatenate([one.clusters for one in languages])[judged]
    member = np.repeat(np.arange(len(counts)), [len(one.outcomes) for one in languages])[judged]
    outcomes, sizes, rate = outcomes[judged], np.bincount(member), today.rate
    decisive = outcomes != 0.5
    weights = (np.array([one.weight or 1 for one in languages]) / sizes)[member] * decisive
    weights /= weights.sum()

    size = SampleSize.known(counts[0].decisive)
    if not alone:
        errors = weights * (outcomes - rate)
        errors -= (sums(member, errors) / sizes)[member]
        errors *= np.sqrt(sizes / np.maximum(sizes - 1, 1))[member]
        variance = max(float(np.sum(sums(codes, errors) ** 2)), float(errors @ errors))
        spread, n_clusters = rate * (1 - rate), len(np.unique(codes[decisive]))
        n = spread / variance if min(variance, spread) > 1e-18 else n_clusters
        size = SampleSize(n, n_clusters, 0)
    is_even = sizes.min() >= max(10, sizes.max() / 2)
    are_large = all(c.decisive >= 20 and c.wins and c.losses for c in counts)
    is_tidy = all(one.is_independent for one in languages) and (alone or is_even or are_large)
    if by_design and not is_tidy:
        other = _design_size(outcomes[decisive], weights[decisive], codes[decisive])
        size = _Smallest(size.estimated, size.n_clusters, size.least, other)
    return WinRate(rate, size)


def _design_size(outcomes: Floats, weights: Floats, clusters: Codes) -> SampleSize:
    totals = sums(clusters, weights)
    alone, together = float(weights @ weights), float(totals @ totals)
    if np.bincount(clusters).max() == 1:
        return SampleSize.known(1 / alone)
    errors = weights * (outcomes - weights @ outcomes)
    spread = float(errors @ (errors / weights))

    def sandwich(errors: Floats, leverage: Floats) -> float:
        return float(np.sum(errors**2 / np.maximum(1 - leverage, 1e-9)))

    excess = sandwich(sums(clusters, errors), totals) - sandwich(errors, weights)
    estimated = excess * (1 - alone) / max(spread * (together - alone), 1e-300)
    correlation = min(max(estimated, 1 - spread / together, 0), 1)
    n = 1 / (alone + correlation * (together - alone))
    return SampleSize(n, 1 / max(together - alone, 1e-300), 1 / together)


class _ByDesign(Evidence):
    """Release 0.1.0 allowed for clusters with Kish's design effect."""

    stop_note = _NOTE

    @cached_property
    def rate(self) -> WinRate | None:
        return _rate(self.verdicts, by_design=True)

    def margin_z(self, z: float) -> float:
        (seen,) = self.verdicts
        judged = ~np.isnan(seen.outcomes)
        if seen.is_independent or (n := int(judged.sum())) < 2:
            return z
        size = _design_size(seen.outcomes[judged], np.full(n, 1 / n), seen.clusters[judged])
        return z * math.sqrt(n / size.at(z))


class _Independent(Evidence):
    """Its early builds took every item as independent, and did not ask who won the missing ones."""

    stop_note = _NOTE

    @cached_property
    def codes(self) -> Sequence[Codes]:
        return numbered([frame.clusters.ids for frame in self.frames])

    @cached_property
    def counts(self) -> Tally:
        return sum(map(tally, self.outcomes), Tally(0, 0))

    @cached_property
    def rate(self) -> WinRate | None:
        return _rate(self.verdicts, by_design=False)

    def worst_case(self, z: float) -> Interval:
        return self.rate.interval(z) if self.rate else Interval(0, 1)


# By `stop.estimator`.
RELEASED: dict[str, type[Evidence]] = {"independent": _Independent, "design_effect": _ByDesign}
