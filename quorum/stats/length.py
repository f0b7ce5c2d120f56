"""The win rate to expect if both outputs had the same length."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from quorum.stats.clusters import item_codes, student
from quorum.stats.wilson import Z_95, Floats, Interval, wilson

FEWEST_ITEMS = 10
# Where under this share of items has the longer output on one side, equal length is barely seen.
LEAST_OVERLAP = 0.1
# Precisions of the normal priors on the intercept, the length term and the difficulty term.
_PRIORS = np.array([0.02, 0.25, 0.25])
# The precision of the prior on an item's difficulty.
_DIFFICULTY_PRIOR = 0.5


@dataclass(frozen=True)
class Lengths:
    """One model against the anchor. Outcomes may be a judge's probabilities of a win."""

    items: Sequence[str]
    outcomes: Floats
    # The length of the model's output less that of the anchor's.
    differences: Floats


@dataclass(frozen=True)
class LengthControlled:
    rate: float
    ci_low: float
    ci_high: float
    # The share of items on which the usually longer side is not the longer one.
    overlap: float

    @property
    def warning(self) -> str | None:
        if self.overlap >= LEAST_OVERLAP:
            return None
        return (
            f"One model's output is the longer one on {1 - self.overlap:.0%} of items, so the "
            "rate at equal length is an extrapolation."
        )


def length_controlled(models: Sequence[Lengths]) -> list[LengthControlled | None]:
    """A rate for each model that one judge compared with one anchor, with ties left out.

    The other models show how hard the anchor is to beat on each item. None where fewer than
    FEWEST_ITEMS are decisive.
    """
    codes, n_items = item_codes([m.items for m in models])
    kept = [~np.isnan(m.outcomes + m.differences) & (m.outcomes != 0.5) for m in models]
    surprise, information = np.zeros((2, len(models), n_items))
    for row, (model, items, keep) in enumerate(zip(models, codes, kept, strict=True)):
        rate = (model.outcomes[keep].sum() + 0.5) / (keep.sum() + 1)
        surprise[row, items[keep]] = model.outcomes[keep] - rate
        information[row, items[keep]] = rate * (1 - rate)
    # Each model's own outcomes are left out of the difficulty that explains them.
    ease = (surprise.sum(axis=0) - surprise) / (
        information.sum(axis=0) - information + _DIFFICULTY_PRIOR
    )
    return [
        _controlled(model.outcomes[keep], model.differences[keep], ease[row, items[keep]])
        for row, (model, items, keep) in enumerate(zip(models, codes, kept, strict=True))
    ]


def _controlled(outcomes: Floats, differences: Floats, ease: Floats) -> LengthControlled | None:
    n = len(outcomes)
    if n < FEWEST_ITEMS:
        return None
    length = np.tanh(differences / (differences.std() or 1))
    features = np.column_stack([np.ones(n), length, ease - ease.mean()])
    weights, covariance = _logistic(features, outcomes)

    at_equal_length = features * [1, 0, 1]
    expected = expit(at_equal_length @ weights)
    rate = float(expected.mean())
    slope = (expected * (1 - expected)) @ at_equal_length / n
    variance = slope @ covariance @ slope + expected.var() / n
    effective_n = rate * (1 - rate) / variance * (Z_95 / student(Z_95, n - 2)) ** 2
    low, high = wilson(rate * effective_n, effective_n) or Interval(0, 1)
    overlap = min(np.mean(differences >= 0), np.mean(differences <= 0))
    return LengthControlled(rate, low, high, float(overlap))


def _logistic(features: Floats, outcomes: Floats) -> tuple[Floats, Floats]:
    """The posterior mode of the weights, and their covariance."""
    weights = np.array([logit((outcomes.sum() + 0.5) / (len(outcomes) + 1)), 0, 0])
    step = np.full(3, math.inf)
    for _ in range(100):
        expected = expit(features @ weights)
        curvature = (features.T * (expected * (1 - expected))) @ features + np.diag(_PRIORS)
        if np.abs(step).max() < 1e-4:
            break
        step = np.linalg.solve(curvature, (outcomes - expected) @ features - _PRIORS * weights)
        weights += step / max(np.abs(step).max() / 2, 1)
    return weights, np.linalg.inv(curvature)
