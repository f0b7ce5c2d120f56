"""One comparison's conclusion, from its own interval."""

from quorum.stats.arrays import Codes
from quorum.stopping.comparisons import Conclusion, Note, Outcomes
from quorum.stopping.conclusions import conclusion, is_settled
from quorum.stopping.frame import Evidence, SamplingFrame

_SHARE = Note("judge_share", "Sampling ended on the answer over all judges, not on this share.")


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
