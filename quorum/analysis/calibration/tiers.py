"""How far a number may be believed, and the evidence that each tier needs."""

from collections.abc import Sequence
from enum import StrEnum
from typing import Self

from pydantic import Field, model_validator

from quorum.analysis.calibration.record import (
    CALIBRATED_ITEMS,
    CALIBRATED_KAPPA,
    passes_calibration,
)
from quorum.config.base import Frozen
from quorum.stats.agreement import Estimate

TRUSTWORTHY_KAPPA = 0.60
_FEWEST_ITEMS_TO_FAIL = 10


class Tier(StrEnum):
    JUDGE_ONLY = "JUDGE_ONLY"
    MULTI_JUDGE_CONVERGED = "MULTI_JUDGE_CONVERGED"
    MULTI_JUDGE_DIVERGED_UNRESOLVED = "MULTI_JUDGE_DIVERGED_UNRESOLVED"
    HUMAN_SPOT_CHECKED = "HUMAN_SPOT_CHECKED"
    HUMAN_CALIBRATED = "HUMAN_CALIBRATED"


def calibrates(kappa: Estimate | None, allowance: float = 0) -> bool:
    return kappa is not None and passes_calibration(kappa.value, kappa.n_items, allowance)


def decides(kappa: Estimate) -> bool:
    """Whether it rests on enough items, or is surely too low on fewer.

    Otherwise a judge that ties nearly everything would stay in the panel for want of items.
    """
    fails_already = kappa.n_items >= _FEWEST_ITEMS_TO_FAIL and kappa.ci_high < CALIBRATED_KAPPA
    return kappa.n_items >= CALIBRATED_ITEMS or fails_already


def has_failed(kappa: Estimate | None, agreement: Estimate | None) -> bool:
    """A judge that always picks the model that people prefer has kappa 0, but is only untested."""
    if kappa is None or not decides(kappa) or kappa.value >= CALIBRATED_KAPPA:
        return False
    return not (abs(kappa.value) < 1e-9 and agreement and agreement.ci_low > 0.5)


def earned_tier(calibrated: bool, labelled: bool, n_judges: int, judges_agree: bool) -> Tier:
    if calibrated:
        return Tier.HUMAN_CALIBRATED
    if labelled:
        return Tier.HUMAN_SPOT_CHECKED
    if n_judges < 2:
        return Tier.JUDGE_ONLY
    return Tier.MULTI_JUDGE_CONVERGED if judges_agree else Tier.MULTI_JUDGE_DIVERGED_UNRESOLVED


class TierEvidence(Frozen):
    """What a tier rests on. For a row over several judges or languages, the weakest of them."""

    # The judge's kappa against people, and the non-tie source items behind it.
    kappa: float | None = Field(default=None, le=1)
    n_kappa_items: int = Field(default=0, ge=0)
    # Of the row's own pairs, those that a person labelled.
    n_labelled: int = Field(default=0, ge=0)
    n_judges: int = Field(default=1, ge=0)
    judges_agree: bool = True
    # People's labels show the judge to be unreliable, in at least one of the row's languages.
    judge_failed: bool = False

    @property
    def tier(self) -> Tier:
        calibrated = passes_calibration(self.kappa, self.n_kappa_items)
        return earned_tier(calibrated, self.n_labelled > 0, self.n_judges, self.judges_agree)


class Tiered(Frozen):
    """The base of a report row with a tier: pass `tier=evidence.tier` beside `evidence`."""

    tier: Tier
    evidence: TierEvidence

    @model_validator(mode="after")
    def _refuse_unearned_tier(self) -> Self:
        if self.tier != self.evidence.tier:
            raise ValueError(f"The evidence earns {self.evidence.tier}, not {self.tier}.")
        return self


def weakest_of(parts: Sequence[TierEvidence]) -> TierEvidence:
    """The evidence for a row that pools these parts."""
    if not parts:
        return TierEvidence()
    weakest = min(
        parts,
        key=lambda p: (
            passes_calibration(p.kappa, p.n_kappa_items),
            p.kappa is not None,
            p.kappa or 0,
        ),
    )
    return TierEvidence(
        kappa=weakest.kappa,
        n_kappa_items=weakest.n_kappa_items,
        n_labelled=sum(part.n_labelled for part in parts),
        n_judges=min(part.n_judges for part in parts),
        judges_agree=all(part.judges_agree for part in parts),
        judge_failed=any(part.judge_failed for part in parts),
    )
