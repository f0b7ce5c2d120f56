"""The one estimator of sampling error: the delete-one-cluster jackknife.

Every figure is a weighted sum over items. Its variance adds up how far it moves when each cluster
is left out (CR3; MacKinnon, Nielsen and Webb, 2023), with languages as fixed strata. It is never
less than that of independent items. Intervals use Student's t on the effective number of clusters
(Carter, Schnepel and Steigerwald, 2017), and a share's is Wilson's at the sample size that has
this variance (Korn and Graubard, 1998). Nothing is resampled.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtr, ndtri, stdtr, stdtrit

from quorum.stats.arrays import Codes, Flags, Floats, sums
from quorum.stats.wilson import Z_95, Interval, wilson

# The lowest and the highest value that a figure can take. An open end is infinite.
Scale = tuple[float, float]
SHARE: Scale = (0, 1)

# A variance below this is rounding error.
_ZERO = 1e-24


@dataclass(frozen=True, eq=False)
class Series:
    """One language's values, a member per item. NaN is missing."""

    values: Floats
    clusters: Codes
    # The language's share of a pooled figure, however many items it has.
    weight: float = 1
    # Numbers by which `difference` pairs the items of two figures. By default, their order.
    items: Codes | None = None
    # For a mean over some of the items, as a win rate is over the decisive ones: which count.
    counted: Flags | None = None
    # By how much an early stop has raised the standard error of the language's mean.
    inflation: float = 1


@dataclass(frozen=True)
class SampleSize:
    """The number of independent items that would give the same variance as the real ones."""

    estimated: float
    # The clusters behind that estimate, for Student's t.
    n_clusters: float
    # The size if each cluster's items were copies of each other, which needs no estimate.
    least: float

    @classmethod
    def known(cls, n: float) -> "SampleSize":
        return cls(0, math.inf, n)

    @property
    def n(self) -> float:
        return max(self.estimated, self.least)

    def at(self, z: float) -> float:
        """Shrunk so that `z` on it acts as Student's t does on the estimated size."""
        if self.estimated <= self.least:
            return self.least
        return max(self.estimated * (z / student(z, self.n_clusters)) ** 2, self.least)

    def statistic(self, gap: float) -> float:
        """The z of a gap that is given in standard deviations of one item."""
        estimated = normal(gap * math.sqrt(self.estimated), self.n_clusters)
        return max(estimated, gap * math.sqrt(self.least))


@dataclass(frozen=True, eq=False)
class JackknifeEstimate:
    """A figure, and what its error is made of. The arrays have a member per value in it."""

    value: float
    scale: Scale | None
    items: Codes
    clusters: Codes
    weights: Floats
    # Each value's part in the figure's error, and in how far the figure moves without its cluster.
    errors: Floats
    shifts: Floats
    # The variance of one value.
    spread: float
    # The effective number of clusters, by their weights (Kish, 1965).
    n_clusters: float
    # As `Series.inflation`, for the figure as a whole.
    inflation: float = 1

    @cached_property
    def independent_variance(self) -> float:
        """The variance if items were independent, however few values show their spread."""
        by_item = _squares(self.items, self.errors)
        return max(by_item, self.spread * _squares(self.items, self.weights))

    @property
    def jackknife_variance(self) -> float:
        return _squares(self.clusters, self.shifts)

    @cached_property
    def variance(self) -> float:
        variance = max(self.jackknife_variance, self.independent_variance)
        return variance if variance > _ZERO else 0

    def size(self, spread: float) -> SampleSize:
        """What the figure is worth in independent items that each have this variance."""
        is_estimable = self.variance and self.n_clusters >= 2
        estimated = spread / self.variance if is_estimable else 0
        # Satterthwaite's count: given the spread, only the pairs within clusters are estimated.
        pairs = self._pairs_in_clusters
        n_clusters = 1 / pairs if pairs else math.inf
        return SampleSize(estimated, n_clusters, self.n_clusters / self.inflation**2)

    def interval(self, z: float = Z_95) -> Interval | None:
        """None where one cluster is all that there is, unless the figure is a share."""
        value, (lowest, highest) = self.value, self.scale or (-math.inf, math.inf)
        if self.scale == SHARE and self.variance:
            n = self.size(value * (1 - value)).at(z)
            return wilson(value * n, n, z)
        if self.scale != SHARE and self._is_one_cluster:
            return None
        if closed(self.scale) and not self.variance:
            # Equal values do not rule out a share of other ones, up to Wilson's bound on it.
            unseen = z * z / (self.n_clusters + z * z)
            return Interval(value + unseen * (lowest - value), value + unseen * (highest - value))
        t = student(z, self._n_for_t)
        low, high = value - t * math.sqrt(self.variance), value + t * math.sqrt(self.variance)
        if closed(self.scale) and self._pairs_in_clusters:
            # A few clusters near one end of the scale hide the spread, as Wilson's interval knows.
            n, width = (value - lowest) * (highest - value) / self.variance, highest - lowest
            ends = wilson(n * (value - lowest) / width, n, t) or SHARE
            low, high = min(low, lowest + width * ends[0]), max(high, lowest + width * ends[1])
        return Interval(max(low, lowest), min(high, highest))

    @property
    def p_value(self) -> float:
        """Of a difference: the least error rate at which its interval excludes 0."""
        gap = abs(self.value)
        if not gap or self._is_one_cluster:
            return 1
        if self.variance:
            return float(2 * stdtr(max(self._n_for_t - 1, 1), -gap / math.sqrt(self.variance)))
        # Without a scale, the other values are taken to be as large as those seen: a sign test.
        widest = scale[1] if (scale := closed(self.scale)) else gap
        return float(2 * ndtr(-math.sqrt(self.n_clusters * gap / widest)))

    @cached_property
    def _squared_shares(self) -> tuple[float, float]:
        """Of the variance, if values were independent: summed over clusters, and over values."""
        shares = self.weights**2 / (self.weights @ self.weights)
        return _squares(self.clusters, shares), float(shares @ shares)

    @property
    def _n_for_t(self) -> float:
        """The effective number of clusters, by their shares of the variance."""
        return min(1 / self._squared_shares[0], self.n_clusters)

    @property
    def _pairs_in_clusters(self) -> float:
        """The product of those shares, summed over pairs of different values in one cluster."""
        by_cluster, by_value = self._squared_shares
        return max(round(by_cluster - by_value, 12), 0)

    @property
    def _is_one_cluster(self) -> bool:
        return self.n_clusters < 1 + 1e-9


def closed(scale: Scale | None) -> Scale | None:
    """The scale, if it has both ends."""
    return scale if scale and math.isfinite(scale[1] - scale[0]) else None


def mean(series: Sequence[Series], scale: Scale | None = None) -> JackknifeEstimate | None:
    """The mean of a mix of items drawn from the languages by weight. None if no value counts."""
    if not (found := _weighted(series)):
        return None
    values, weights, items, clusters, languages = found
    # About one of the values, so that equal ones have exactly their own mean.
    origin = values[weights.argmax()]
    value = _on_scale(origin + weights @ (values - origin), scale)
    errors = weights * (values - value)
    inflated = weights * np.array([one.inflation for one in series])[languages]
    return JackknifeEstimate(
        value,
        scale,
        items,
        clusters,
        weights,
        errors,
        _shifts(errors, weights, languages, clusters),
        spread=float(errors @ (values - value)),
        n_clusters=1 / _squares(clusters, weights),
        inflation=math.sqrt(inflated @ inflated / (weights @ weights)),
    )


def _weighted(series: Sequence[Series]) -> tuple[Floats, Floats, Codes, Codes, Codes] | None:
    """The known values, each with its weight, item, cluster and language."""
    parts, start = [], 0
    for language, one in enumerate(series):
        # A language on its own has a figure even if its weight in a pool is 0.
        share = one.weight if series[1:] else 1
        at = np.flatnonzero(~np.isnan(one.values) & (share > 0))
        weights = np.full(len(at), share / (len(at) or 1))
        if one.counted is not None:
            weights *= one.counted[at]
        items = start + at if one.items is None else one.items[at]
        parts.append((one.values[at], weights, items, one.clusters[at], np.full(len(at), language)))
        start += len(one.values)
    if not any(part[1].any() for part in parts):
        return None
    joined = map(np.concatenate, zip(*parts, strict=True)) if parts[1:] else parts[0]
    values, weights, items, clusters, languages = joined
    return values, weights / weights.sum(), items, clusters, languages


def weighted_sum(
    terms: Sequence[tuple[float, JackknifeEstimate]], scale: Scale | None = None
) -> JackknifeEstimate:
    """Of figures that may share items or clusters, each with its factor."""

    def joined(name: str, factors: bool = True) -> np.ndarray:
        return np.concatenate([(f if factors else 1) * getattr(term, name) for f, term in terms])

    value = sum(factor * term.value for factor, term in terms)
    clusters, weights = joined("clusters", factors=False), joined("weights")
    return JackknifeEstimate(
        _on_scale(value, scale),
        scale,
        joined("items", factors=False),
        clusters,
        weights,
        joined("errors"),
        joined("shifts"),
        spread=float(np.average([t.spread for _, t in terms], weights=[abs(f) for f, _ in terms])),
        n_clusters=effective_count(sums(clusters, np.abs(weights))),
    )


def difference(
    first: JackknifeEstimate, second: JackknifeEstimate, *, share_items: bool = True
) -> JackknifeEstimate:
    """`first` less `second`: paired on the items that they share, and unpaired on the others."""
    if not share_items:
        second = replace(second, items=second.items + first.items.max() + 1)
    width = first.scale[1] - first.scale[0] if first.scale else None
    both = weighted_sum([(1, first), (-1, second)], (-width, width) if width else None)
    # A few values may all agree by chance, so the side that varies more stands for both.
    spread, n_clusters = max(first.spread, second.spread), min(first.n_clusters, second.n_clusters)
    return replace(both, spread=spread, n_clusters=n_clusters)


def effective_count(weights: Floats) -> float:
    """How many equal weights would give the same variance (Kish, 1965)."""
    return float(weights.sum() ** 2 / (weights @ weights)) if weights.any() else 0.0


def student(z: float, n_clusters: float) -> float:
    """The quantile of Student's t with the tail of `z`, for a variance from so many clusters."""
    return float(-stdtrit(max(n_clusters - 1, 1), ndtr(-z)))


def normal(t: float, n_clusters: float) -> float:
    """The inverse of `student`."""
    return min(float(-ndtri(stdtr(max(n_clusters - 1, 1), -t))), t)


def _on_scale(value: float, scale: Scale | None) -> float:
    return float(min(max(value, scale[0]), scale[1]) if scale else value)


def _shifts(errors: Floats, weights: Floats, languages: Codes, clusters: Codes) -> Floats:
    """Each value's part in how far the mean moves without its cluster.

    The language's other clusters then take its weight. If there are none, other languages do.
    """
    cells = clusters
    if languages.any():
        cells = np.unique(languages * (clusters.max() + 1) + clusters, return_inverse=True)[1]
    own, of_language = sums(cells, weights)[cells], sums(languages, weights)[languages]
    count = sums(languages, np.divide(weights, own, np.zeros(len(own)), where=own > 0))[languages]
    has_others = count > 1.5
    # Languages are fixed, not sampled: a difference between them is no part of the error.
    centred = errors - sums(languages, errors)[languages] / np.bincount(languages)[languages]
    left = 1 - own / np.where(has_others, of_language, 1)
    moved = np.where(has_others, centred * np.sqrt(1 - 1 / np.maximum(count, 1)), errors)
    return np.divide(moved, left, np.zeros(len(left)), where=left > 1e-9)


def _squares(codes: Codes, values: Floats) -> float:
    totals = sums(codes, values)
    return float(totals @ totals)
