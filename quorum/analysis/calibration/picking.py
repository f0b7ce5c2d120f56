"""Choosing among judges by how they did on the same labels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np

from quorum.analysis.calibration.record import CALIBRATED_KAPPA
from quorum.analysis.calibration.tiers import calibrates
from quorum.stats import jackknife
from quorum.stats.agreement import Estimate
from quorum.stats.selection import allowance

_ALPHA = 0.05


@dataclass(frozen=True, eq=False)
class Entrant:
    """One judge in one task and language."""

    kappa: Estimate | None
    # By document and case: 1 where it agrees with people, 0 where not, and 0.5 for its own tie.
    credit: Mapping[tuple[str, Any], float]
    usd_per_1000: float | None
    # It failed on more cases than a run may lack.
    too_much_missing: bool = False

    @property
    def contends(self) -> bool:
        return self.kappa is not None and self.kappa.ci_high >= CALIBRATED_KAPPA

    def is_calibrated(self, n_contenders: int) -> bool:
        return calibrates(self.kappa, allowance(self.kappa, n_contenders))


@dataclass(frozen=True)
class Gap:
    """One judge's share of agreement less another's, on the cases that both have."""

    value: float
    ci_low: float
    ci_high: float
    n: int


@dataclass(frozen=True)
class Choice:
    best: Entrant
    gaps: Mapping[Entrant, Gap | None]
    recommended: Entrant | None


def gap(ours: Entrant, theirs: Entrant, n_tests: int = 1) -> Gap | None:
    """Paired, clustered by document, and with Bonferroni's correction."""
    shared = [key for key in ours.credit if key in theirs.credit]
    documents = np.unique([document for document, _ in shared], return_inverse=True)[1]
    values = np.array([ours.credit[key] - theirs.credit[key] for key in shared])
    found = jackknife.mean([jackknife.Series(values, documents)], (-1, 1)) if shared else None
    interval = found and found.interval(-NormalDist().inv_cdf(_ALPHA / 2 / n_tests))
    return Gap(found.value, *interval, len(shared)) if found and interval else None


def choose(entrants: Sequence[Entrant], n_contenders: int) -> Choice:
    """The cheapest calibrated judge that is not surely worse than the best of them.

    Kappa leaves ties out, so the best is the one that agrees most with its ties as half.
    """
    fit = [e for e in entrants if e.is_calibrated(n_contenders) and not e.too_much_missing]
    best = max(fit or entrants, key=_share)
    gaps = {e: gap(e, best, max(len(fit) - 1, 1)) for e in entrants if e is not best}
    left = [e for e in fit if not ((behind := gaps.get(e)) and behind.ci_high < 0)]

    def price(entrant: Entrant) -> tuple[bool, float, float]:
        return entrant.usd_per_1000 is None, entrant.usd_per_1000 or 0, -_share(entrant)

    return Choice(best, gaps, min(left, key=price, default=None))


def _share(entrant: Entrant) -> float:
    return sum(entrant.credit.values()) / max(len(entrant.credit), 1)
