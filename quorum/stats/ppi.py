"""The rate that people would give, from a few of their labels and many verdicts of a judge.

This is prediction-powered inference with a tuned weight (PPI++; Angelopoulos, Duchi and Zrnic,
2023). The labels' mean is moved by how far the judge's verdicts on the labelled items differ
from its verdicts on all. That difference averages zero whatever the judge's bias, and its weight
falls to zero when the judge tells nothing about people's votes.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from quorum.stats.agreement import effective_wilson
from quorum.stats.arrays import Floats
from quorum.stats.wilson import Z_95

FEWEST_LABELS = 10
# Half an imagined total disagreement, so that a short run of agreement proves no perfect judge.
_PRIOR_SQUARED_ERROR = 0.5


@dataclass(frozen=True)
class CorrectedRate:
    rate: float
    ci_low: float
    ci_high: float
    n_labels: int
    # 0 when the judge was of no use and the labels stand alone; at most 1.
    judge_weight: float
    # The variance is about per_label / n_labels + floor, until labels outnumber verdicts.
    per_label: float
    floor: float
    per_label_alone: float

    def more_labels_for(self, half_width: float) -> int:
        """About how many more random labels narrow the interval to ± `half_width`."""
        if self.ci_high - self.ci_low <= 2 * half_width:
            return 0
        target = (half_width / Z_95) ** 2
        needed = self.per_label_alone / target
        if target > self.floor:
            needed = min(needed, self.per_label / (target - self.floor))
        return max(math.ceil(needed) - self.n_labels, 1)


def corrected_rate(
    human: Floats, judge: Floats, identical: NDArray[np.bool_] | None = None
) -> CorrectedRate | None:
    """Takes a value per item: 1 a win, 0 a loss, 0.5 a tie, NaN where there is none.

    The items with a human value must be a random sample. Items marked `identical` are known
    ties, so the sample need not include them. None with fewer than FEWEST_LABELS labels.
    """
    differing = np.ones(len(human), dtype=bool) if identical is None else ~identical
    human, judge = human[differing], judge[differing]
    n = int(np.isfinite(human).sum())
    if n < FEWEST_LABELS:
        return None
    rate, variance, weight, residual, spread = _estimate(human, judge)

    low, high = effective_wilson(rate, max(rate * (1 - rate) / variance, n), n - 2)

    share = float(differing.mean())
    # The share of identical items is itself measured on a sample.
    doubt = Z_95 * abs(rate - 0.5) * math.sqrt(share * (1 - share) / len(differing))
    below, above = (math.hypot(share * (bound - rate), doubt) for bound in (low, high))
    rate = 0.5 + share * (rate - 0.5)
    n_judged = max(int(np.isfinite(judge).sum()), 1)
    return CorrectedRate(
        rate=rate,
        ci_low=max(rate - below, 0.0),
        ci_high=min(rate + above, 1.0),
        n_labels=n,
        judge_weight=weight,
        per_label=share**2 * residual,
        floor=share**2 * (spread - residual) / n_judged + (doubt / Z_95) ** 2,
        per_label_alone=share**2 * spread + (doubt / Z_95) ** 2 * len(differing),
    )


def _estimate(human: Floats, judge: Floats) -> tuple[float, float, float, float, float]:
    """The rate, its variance, the judge's weight, and a label's variance with and without it."""
    labels, verdicts = human[np.isfinite(human)], judge[np.isfinite(judge)]
    both = np.isfinite(human) & np.isfinite(judge)
    n, shared = len(labels), int(both.sum())
    rate = float(labels.mean())
    spread = _variance(labels, fitted=1)
    if shared < FEWEST_LABELS or not np.ptp(judge[both]):
        return rate, spread / n, 0.0, spread, spread

    y, f = human[both], judge[both]
    weight = float(np.clip(np.cov(y, f)[0, 1] / f.var(ddof=1), 0, 1))
    # The share of a label's variance that the judge leaves unexplained.
    unexplained = min(_variance(y - weight * f, fitted=2) / _variance(y, fitted=1), 1.0)
    # A label on an item that the judge never saw counts as it stands.
    reach = shared / n
    rate -= weight * reach * float(f.mean() - verdicts.mean())
    saved = (1 - unexplained) * reach * (1 - shared / len(verdicts))
    return min(max(rate, 0.0), 1.0), spread * (1 - saved) / n, weight, spread * unexplained, spread


def _variance(values: Floats, fitted: int) -> float:
    squares = float(((values - values.mean()) ** 2).sum())
    return (squares + _PRIOR_SQUARED_ERROR) / (len(values) - fitted + 1)
