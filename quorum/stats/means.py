"""Means of a measure and paired differences, with intervals that allow for missing values."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from quorum.stats import jackknife
from quorum.stats.arrays import Codes, Floats, sums
from quorum.stats.jackknife import JackknifeEstimate, Scale, Series, closed
from quorum.stats.wilson import Z_95, Interval

# Sums of weights are a little off, and 8 of 10 should read 0.8.
_DIGITS = 12


@dataclass(frozen=True)
class Mean:
    estimate: JackknifeEstimate
    # None from a single cluster.
    interval: Interval | None

    @property
    def value(self) -> float:
        return round(self.estimate.value, _DIGITS)

    @property
    def ci_low(self) -> float | None:
        return self.interval.low if self.interval else None

    @property
    def ci_high(self) -> float | None:
        return self.interval.high if self.interval else None

    @property
    def n_items(self) -> int:
        return len(self.estimate.weights)

    @property
    def p_value(self) -> float:
        """Of a difference. 1 where the interval, which allows for missing values, holds 0."""
        return self.estimate.p_value if self.interval and self.interval.excludes(0) else 1


class Change(NamedTuple):
    before: float
    after: float
    interval: Interval
    # Scaled so that it is 0.05 where the interval just reaches 0, whatever its critical value.
    p_value: float
    n_shared_items: int


@dataclass(frozen=True)
class Figure:
    """The values behind a mean or a win rate, by language."""

    languages: Sequence[Series]
    scale: Scale | None
    too_much_missing: bool = False
    # The critical value of its own interval.
    z: float = Z_95

    def at_worst(self, end: int) -> JackknifeEstimate | None:
        """If too much is missing, those values are put at the scale's low end (0) or high end."""
        if not (self.too_much_missing and (scale := closed(self.scale))):
            return jackknife.mean(self.languages, self.scale)
        filled = [
            replace(s, values=np.nan_to_num(s.values, nan=scale[end])) for s in self.languages
        ]
        return jackknife.mean(filled, scale)


def averaged(codes: Codes, values: Floats) -> tuple[Codes, Floats]:
    """The distinct codes, and the mean of the known values under each."""
    if (codes[1:] > codes[:-1]).all():
        return codes, values
    distinct, places = np.unique(codes, return_inverse=True)
    known = sums(places, np.isfinite(values).astype(float))
    return distinct, sums(places, np.nan_to_num(values)) / np.where(known, known, np.nan)


def by_item(items: Codes, values: Floats, clusters: Codes, weight: float = 1) -> Series:
    """Each item counts once, as the mean of its samples. `clusters` has each item's cluster."""
    distinct, means = averaged(items, values)
    return Series(means, clusters[distinct], weight, distinct)


def missing_share(languages: Sequence[Series]) -> float:
    asked = [one for one in languages if len(one.values) and (one.weight or not languages[1:])]
    shares = [np.count_nonzero(np.isnan(one.values)) / len(one.values) for one in asked]
    weights = [one.weight or 1 for one in asked]
    return round(float(np.average(shares, weights=weights)), 12) if any(shares) else 0


def mean(
    languages: Sequence[Series], scale: Scale | None = None, max_missing: float = 1
) -> Mean | None:
    """None if every value is missing.

    With more than `max_missing` of them missing, the interval holds wherever on the scale those lie
    (Manski, 1989).
    """
    if not (found := jackknife.mean(languages, scale)):
        return None
    interval, missing = found.interval(), missing_share(languages)
    if interval and (scale := closed(scale)) and missing > max_missing:
        low, high = interval
        interval = Interval(low + missing * (scale[0] - low), high + missing * (scale[1] - high))
    return Mean(found, interval)


def paired_difference(
    languages: Sequence[tuple[Series, Series]], scale: Scale | None = None, max_missing: float = 1
) -> Mean | None:
    """In each language the first series less the second, on the items that both have."""
    span = (scale[0] - scale[1], scale[1] - scale[0]) if scale else None
    return mean([_gaps(*pair) for pair in languages], span, max_missing)


def change(before: Figure, after: Figure) -> Change | None:
    """The later less the earlier, paired on the items that they share. None without an interval.

    The interval is at the stricter critical value, and holds whatever too many missing values are.
    """
    old, new = (jackknife.mean(one.languages, one.scale) for one in (before, after))
    if not (old and new):
        return None
    z, gap = max(before.z, after.z, Z_95), jackknife.difference(new, old)
    low = high = gap
    if before.too_much_missing or after.too_much_missing:
        low, high = (
            jackknife.difference(after.at_worst(end) or new, before.at_worst(1 - end) or old)
            for end in (0, 1)
        )
    least, most = low.interval(z), high.interval(z)
    if not (least and most):
        return None
    interval = Interval(least.low, most.high)
    # The case that lies nearest to no change is the one to test.
    p_value = Mean(low if gap.value > 0 else high, interval).p_value
    scaled = float(2 * ndtr(ndtri(p_value / 2) * Z_95 / z))
    n_shared = len(np.intersect1d(old.items, new.items))
    return Change(round(old.value, _DIGITS), round(new.value, _DIGITS), interval, scaled, n_shared)


def _gaps(ours: Series, theirs: Series) -> Series:
    mine, other = (np.arange(len(s.values)) if s.items is None else s.items for s in (ours, theirs))
    if np.array_equal(mine, other):
        return replace(ours, values=ours.values - theirs.values, items=mine)
    both, here, there = np.intersect1d(mine, other, assume_unique=True, return_indices=True)
    gaps = ours.values[here] - theirs.values[there]
    return replace(ours, values=gaps, clusters=ours.clusters[here], items=both)
