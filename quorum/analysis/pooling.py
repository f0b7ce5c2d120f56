"""Pooled rates, ratings and the correction for many comparisons, valid under the run's rule."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from quorum.core.grouping import grouped
from quorum.stats import ratings
from quorum.stats.arrays import Codes
from quorum.stats.clusters import shared_codes
from quorum.stats.jackknife import effective_count
from quorum.stats.multiplicity import benjamini_hochberg
from quorum.stats.wilson import Z_95, Interval, Tally
from quorum.stats.win_rates import WinRate
from quorum.stopping.comparisons import Conclusion, Note
from quorum.stopping.conclusions import conclusion, more_items
from quorum.stopping.frame import Evidence
from quorum.stopping.sample import Sample
from quorum.stopping.schedule import Schedule, joint_schedule

_CORRECTED = Note("corrected_for_stops", "The rate is corrected for languages that stopped early.")


@dataclass(frozen=True)
class Overall:
    observed: Evidence
    schedule: Schedule
    conclusion: Conclusion
    # One for each language. A slice has none.
    samples: Sequence[Sample] = ()

    @property
    def counts(self) -> Tally:
        """Summed over languages and judges, without weights."""
        return self.observed.counts

    @property
    def rate(self) -> WinRate | None:
        """With ties left out. Its `interval()` is the 95% interval of a single look."""
        return self.observed.rate

    @property
    def items_to_settle(self) -> int | None:
        """About how many more items per language would name a winner, if that is worth saying."""
        return more_items(self.schedule, self.conclusion, self.observed)


def overall(parts: Sequence[Sample]) -> Overall:
    """One pair's result over languages, from one judge or from a panel of them."""
    if len(parts) == 1:
        return Overall(parts[0].observed, parts[0].schedule, parts[0].conclusion, parts)
    seen, schedule = _observed(parts), joint_schedule([part.schedule for part in parts])
    finished = all(part.finished for part in parts)
    # Languages that stopped on their own never looked at the pooled rate.
    read_once = _is_pooled(parts) and all(part.stops_alone for part in parts)
    z = schedule.final_z(seen.n) if read_once else schedule.z(seen.n)
    found = conclusion(
        seen,
        schedule,
        z=z if finished else schedule.unplanned_z(seen.n),
        finished=finished,
        stopped_on_it=not read_once,
        note=_CORRECTED if any(seen.corrections) else None,
    )
    return Overall(seen, schedule, found, parts)


def leaderboard(parts: Sequence[Sample]) -> ratings.Leaderboard:
    """One task's ratings, in one language or over several, from one judge or from a panel."""
    of_pairs = grouped(parts, lambda part: part.comparison.pair).values()
    return ratings_of([overall(some) for some in of_pairs])


def ratings_of(results: Sequence[Overall]) -> ratings.Leaderboard:
    """The same from each pair's result."""
    parts = [part for found in results for part in found.samples]
    codes = iter(shared_codes(tuple(part.frame.clusters for part in parts)))
    paired = (_pair(found, [next(codes) for _ in found.samples]) for found in results)
    pairs = [pair for pair in paired if pair]
    if any(any(found.observed.corrections) for found in results):
        # A comparison's size depends on its result, so corrected rates must not be weighted by it.
        games = fmean(pair.games for pair in pairs)
        pairs = [replace(pair, games=games) for pair in pairs]
    judged = [found for found in results if found.counts.sampled]
    return ratings.leaderboard(
        pairs,
        {anchor for part in parts for anchor in part.stratum.anchors},
        z=max(map(_z_of_one_reading, judged), default=Z_95),
        test_z=max((found.conclusion.z for found in judged), default=Z_95),
    )


def _pair(found: Overall, codes: Sequence[Codes]) -> ratings.Pair | None:
    """`codes` number the clusters alike for all pairs."""
    seen, conclusion = replace(found.observed, cluster_codes=codes), found.conclusion
    if not (rate := seen.half_rate):
        return None
    ends = (seen.filled(0), seen.filled(1)) if conclusion.too_much_missing else (seen,)
    intervals = [each.half_interval(conclusion.z) or Interval(0, 1) for each in ends]
    decision = ratings.Decision(
        conclusion.winner,
        Interval(intervals[0].low, intervals[-1].high),
        is_final=not found.schedule.rule.orders_by_ratings,
    )
    return ratings.Pair(
        *seen.frames[0].comparison.pair,
        rate,
        games=effective_count(rate.weights),
        missing=seen.counts.missing / seen.counts.sampled * conclusion.too_much_missing,
        decision=decision,
    )


def _z_of_one_reading(found: Overall) -> float:
    """No rule stops on a rating, so its interval need not hold at every look."""
    has_looks = found.conclusion.finished and found.schedule.stops_on_winner
    return found.schedule.final_z(found.observed.n) if has_looks else found.conclusion.z


def _observed(parts: Sequence[Sample]) -> Evidence:
    """The samples as evidence, corrected for their stops if a language stopped on its own."""
    corrected = _is_pooled(parts) and any(
        p.stops_alone and p.finished and len(p.outcomes) < p.schedule.limit for p in parts
    )
    return Evidence(
        [part.frame for part in parts],
        [part.outcomes for part in parts],
        [part.correction for part in parts] if corrected else (),
    )


def _is_pooled(parts: Sequence[Sample]) -> bool:
    return len({part.comparison[:2] for part in parts}) > 1


def surviving_winners(results: Sequence[Overall]) -> list[bool]:
    """Per result, whether it has a winner that Benjamini and Hochberg's correction keeps."""
    alpha = min((found.schedule.stop.alpha for found in results), default=0)
    p_values = [p_value(found, found.observed.n) for found in results]
    return [p <= alpha for p in benjamini_hochberg(p_values)]


def p_value(found: Overall, n: int) -> float:
    """The least error rate at which the stop rule names this winner after `n` items, or 1."""
    if not found.conclusion.winner or not found.rate:
        return 1.0
    p = found.schedule.p_value(found.rate.statistic, n, found.conclusion.finished)
    # A named winner passed its rule's exact boundary, whatever the normal curve says.
    return min(p, found.schedule.stop.alpha)
