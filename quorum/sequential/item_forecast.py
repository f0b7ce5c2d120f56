"""How far a stop rule will go: at the least, on average and at the most."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from quorum.config.plan import Stratum
from quorum.stats.arrays import Floats
from quorum.stopping.comparisons import Outcomes
from quorum.stopping.gate import USUAL_HARM
from quorum.stopping.rule import StopRule, conclude_from

# An average assumes this share of ties, and that the better of two models takes this share of the
# rest. Of more models, the first is as far ahead of the middle one. A gate assumes equal models.
ASSUMED_TIES, ASSUMED_WIN_RATE = 0.35, 0.694
# How many comparisons are simulated for one rule's average.
_SIMULATED = 40


class ItemForecast(NamedTuple):
    """How many items one comparison will take."""

    least: int
    most: int
    # One for each simulated run. Empty where no average was asked for.
    simulated: Floats

    @classmethod
    def furthest(cls, some: Sequence["ItemForecast"]) -> "ItemForecast":
        """Of several comparisons, the one that goes furthest in each case."""
        least, most, simulated = zip(*some, strict=True)
        n_runs = max(map(len, simulated))
        return cls(max(least), max(most), np.max([np.resize(s, n_runs) for s in simulated], axis=0))

    def chance_of(self, position: int) -> float:
        """That sampling reaches this item."""
        is_open = position >= self.least and len(self.simulated)
        return float(np.mean(self.simulated > position)) if is_open else 1


def forecast_items(
    rule: StopRule,
    strata: Sequence[Stratum],
    known: Sequence[Outcomes],
    simulate: bool,
    rates_outputs: bool,
) -> list[ItemForecast]:
    """For each comparison of a rule that has not ended, from its stratum and outcomes so far."""
    limits = [stratum.pairwise_limit for stratum in strata]
    stop, rng = strata[0].stop, np.random.default_rng(0)
    rates = _assumed_rates(rule)

    def counts(chances: Sequence[float], ties: float) -> list[int]:
        futures = [
            np.append(seen, _draw(rng, limit - len(seen), chance, ties))
            for seen, limit, chance in zip(known, limits, chances, strict=True)
        ]
        # A clean sweep ends soonest if its errors are serious.
        share = 2 * USUAL_HARM / (1 - ties) if ties else 1
        harms = [
            np.where(rng.random(len(one)) < share, one, 0.5) if frame.tests_harm else None
            for frame, one in zip(rule.frames, futures, strict=True)
        ]
        return list(map(len, conclude_from(rule.given(harms), futures)[0]))

    # It ends soonest with nothing but wins for whoever leads.
    least = counts([float(np.sum(seen == 1) >= np.sum(seen == 0)) for seen in known], 0)
    n_runs = max(_SIMULATED // len(known), 2) if simulate else 0
    runs = np.reshape([counts(rates, ASSUMED_TIES) for _ in range(n_runs)], (n_runs, len(known)))
    if "mean_items" in rule.settings:
        # Some pairs get more and others fewer, but this is the most in all.
        # Not so for ratings, as one pair that takes all items has them rated for both models.
        pairs = len({c.pair for c in rule.comparisons}) if rates_outputs else 1
        limits = [min(limit, (stop.mean_items or limit) * pairs) for limit in limits]
    return list(map(ItemForecast, least, limits, runs.T))


def _assumed_rates(rule: StopRule) -> list[float]:
    models = list(dict.fromkeys(name for c in rule.comparisons for name in (c.model, c.anchor)))
    spread = 0 if rule.tests_margin else logit(ASSUMED_WIN_RATE) * min(len(models) - 1, 2)
    strengths = dict(zip(models, np.linspace(spread, 0, len(models)), strict=True))
    return [float(expit(strengths[c.model] - strengths[c.anchor])) for c in rule.comparisons]


def _draw(rng: np.random.Generator, n: int, rate: float, ties: float) -> Outcomes:
    return np.where(rng.random(n) < ties, 0.5, rng.random(n) < rate)
