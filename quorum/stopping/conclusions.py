"""From an interval to a conclusion: the status, the winner and how many more items it needs."""

import math
from typing import Any

from quorum.config.stop import MAX_MISSING, StopConfig
from quorum.core.wording import listed
from quorum.stats.arrays import Codes
from quorum.stats.wilson import Bound, Interval
from quorum.stopping.comparisons import Conclusion, Note, Outcomes, Status
from quorum.stopping.frame import Evidence, SamplingFrame
from quorum.stopping.schedule import Schedule

_OVERSTATED = Note(
    "overstated", "Sampling stopped on seeing a winner, so the win rate tends to overstate the gap."
)
_SHARE = Note("judge_share", "Sampling ended on the answer over all judges, not on this share.")
# Past this, the number is a guess at a gap too small to matter.
_MOST_ITEMS_WORTH_NAMING = 100_000
# A note says why an interval is wide once the evidence is worth less than this share of its count.
_NOTED_SHARE = 0.5


def is_settled(schedule: Schedule, seen: Evidence, z: float | None = None) -> bool:
    """Whether the interval answers the rule's question. Too much missing data forbids a winner."""
    stop, z = schedule.stop, z or schedule.z(seen.n)
    if not seen.rate or not schedule.rule.answers(stop, *seen.rate.interval(z)):
        return False
    return not (schedule.stops_on_winner and _withheld(stop, seen, z))


def conclusion(
    seen: Evidence,
    schedule: Schedule,
    *,
    z: float,
    finished: bool,
    stopped_on_it: bool = True,
    note: Note | None = None,
) -> Conclusion:
    """The conclusion from these outcomes, at a critical value that is valid for them."""
    stop, comparison = schedule.stop, seen.frames[0].comparison
    status: Status = "resolved" if is_settled(schedule, seen, z) else "inconclusive_at_cap"
    z = max(z, _z_over_raises(schedule, seen))
    interval = seen.rate.interval(z) if seen.rate else None
    withheld = _withheld(stop, seen, z)
    winner, equivalent = None, False
    if interval and not withheld:
        equivalent = within_margin(stop, *interval)
        if interval.excludes(0.5):
            winner = comparison.model if interval.low > 0.5 else comparison.anchor
    chosen_stop = stopped_on_it and finished and schedule.stops_on_winner
    early = chosen_stop and winner is not None and seen.n < schedule.limit
    notes = [
        withheld or _reversal_note(stop, seen, z),
        _evidence_note(seen),
        note,
        _OVERSTATED if early else None,
        _raised_cap_note(schedule, seen.n),
    ]
    return Conclusion(
        status=status if finished else "incomplete",
        ci_low=interval.low if interval else None,
        ci_high=interval.high if interval else None,
        winner=winner,
        z=z,
        equivalent=equivalent,
        stopped_early=early,
        too_much_missing=withheld is not None,
        worst_case=seen.worst_case(z) if seen.counts.missing else None,
        notes=tuple(filter(None, notes)),
    )


def conclude(
    frame: SamplingFrame, outcomes: Outcomes, finished: bool, if_cut_short: Note | None = None
) -> Conclusion:
    """One comparison's conclusion. It is cut short if its own rule would have gone on."""
    seen, schedule = Evidence([frame], [outcomes]), frame.schedule
    z = schedule.z(seen.n) if finished or not seen.n else schedule.unplanned_z(seen.n)
    short = if_cut_short and finished and seen.n < schedule.limit and not is_settled(schedule, seen)
    return conclusion(seen, schedule, z=z, finished=finished, note=if_cut_short if short else None)


def conclude_share(
    frame: SamplingFrame, positions: Codes, outcomes: Outcomes, whole: Conclusion
) -> Conclusion:
    """Some judges' share of a rotating panel's items. The whole's critical value holds for it."""
    seen = Evidence([frame.take(positions)], [outcomes[positions]])
    return conclusion(
        seen, frame.schedule, z=whole.z, finished=whole.finished, stopped_on_it=False, note=_SHARE
    )


def more_items(schedule: Schedule, found: Conclusion, seen: Evidence) -> int | None:
    """How many more items would name a winner if the rate held, rounded up to two digits.

    None where there is an answer, where items are not what is lacking, or the gap is next to nil.
    """
    lacks_more = found.too_much_missing or found.has("clustered", "small_language")
    if found.winner or found.equivalent or lacks_more or not seen.rate or seen.rate.rate == 0.5:
        return None
    n, statistic = seen.n, 2 * abs(seen.rate.rate - 0.5) * math.sqrt(seen.rate.size.n)
    needed = n * (min(found.z, max(schedule.z(n), schedule.final_z(n))) / statistic) ** 2
    if needed > schedule.limit:
        needed = n * (schedule.z_after_raise / statistic) ** 2
    if needed > _MOST_ITEMS_WORTH_NAMING:
        return None
    more = max(needed - n, 1)
    unit = 10 ** max(len(str(int(more))) - 2, 1)
    return math.ceil(more / unit) * unit


def _z_over_raises(schedule: Schedule, seen: Evidence) -> float:
    """A raised cap is another chance of a false winner, unless an earlier cap named that one."""
    if schedule.stops_on_winner or not seen.rate:
        return 0
    for cap in (cap for cap in schedule.caps[:-1] if cap < seen.n):
        then, z = seen.first(cap).rate, schedule.final_z(cap)
        if then and then.interval(z).excludes(0.5) and (then.rate > 0.5) == (seen.rate.rate > 0.5):
            return z
    return schedule.final_z(seen.n)


def within_margin(stop: StopConfig, low: Bound, high: Bound) -> Any:
    return (low >= 0.5 - stop.margin) & (high <= 0.5 + stop.margin)


def _withheld(stop: StopConfig, seen: Evidence, z: float) -> Note | None:
    """Why missing items forbid a winner or equivalence, if they do."""
    counts = seen.counts
    if counts.missing_share > stop.max_missing:
        which = " that needed a judge" if counts.identical else ""
        return Note(
            "too_much_missing",
            f"No winner is named: {counts.missing} of {counts.needed_judge} items{which} are "
            f"missing, over the {stop.max_missing:.0%} that stop.max_missing allows.",
        )
    if stop.max_missing > MAX_MISSING:
        return None
    note = _reversal_note(stop, seen, z)
    return note and note._replace(text=f"No winner is named. {note.text}")


def _reversal_note(stop: StopConfig, seen: Evidence, z: float) -> Note | None:
    """A judge may fail on one model's wins, so a finding must hold whoever won the missing."""
    if not seen.counts.missing or not seen.rate:
        return None

    def finds(interval: Interval) -> bool:
        return interval.excludes(0.5) or within_margin(stop, *interval)

    if not finds(seen.rate.interval(z)) or finds(widest := seen.worst_case(z)):
        return None
    return Note(
        "missing_could_reverse",
        f"The result depends on the missing items ({seen.counts.missing} of "
        f"{seen.counts.needed_judge}): with them, the interval could reach from "
        f"{widest.low:.0%} to {widest.high:.0%}.",
    )


def _evidence_note(seen: Evidence) -> Note | None:
    """Why the evidence is worth much less than its count."""
    rate, decisive = seen.rate, seen.counts.decisive
    if not rate:
        return None
    n, worth = rate.size.n, f"about {rate.size.n:,.0f} independent"
    if n >= _NOTED_SHARE * decisive:
        return None
    if not all(one.is_independent for one in seen.verdicts):
        units = "document or source text" if seen.n_clusters == 1 else "documents or source texts"
        return Note(
            "clustered",
            f"The wins and losses come from {seen.n_clusters:,} {units}, whose items are alike. "
            "To narrow the interval, add other documents.",
        )
    if n < _NOTED_SHARE * seen.n_clusters:
        return Note(
            "small_language",
            f"A language with few items weighs as much as the others, so the {decisive:,} wins and "
            f"losses count as {worth}. Give it more items, or a lower weights.LANGUAGE.",
        )
    return None


def _raised_cap_note(schedule: Schedule, n: int) -> Note | None:
    passed = [str(cap) for cap in schedule.caps[:-1] if cap < n]
    if not passed:
        return None
    return Note(
        "cap_raised",
        f"The cap was raised from {listed(passed)}, so a new winner needs more evidence: all caps "
        "together share the chance of a false one.",
    )
