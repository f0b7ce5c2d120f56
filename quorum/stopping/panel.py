"""The panel's result: the judges' majority under one judge's stop rule, or their items in turn."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from quorum.config.judge import PANEL
from quorum.stats.wilson import tally
from quorum.stopping.comparisons import Conclusion, Note, Outcomes
from quorum.stopping.conclusions import conclude, conclude_share
from quorum.stopping.rule import conclude_from, rules_over
from quorum.stopping.sample import Sample

_CUT_SHORT = Note("panel_cut_short", "The panel's majority ends where most of its judges stopped.")
_UNANIMOUS = Note(
    "panel_unanimous",
    "Where every judge stopped on the same winner, the panel's interval spans theirs.",
)


def panel_sample(judges: Sequence[Sample], majority: Outcomes) -> Sample:
    """From each judge's sample of one pair, and their majority on each item."""
    longest = max(judges, key=lambda judge: len(judge.outcomes))
    frame = replace(longest.frame, comparison=longest.comparison._replace(judge=PANEL))
    if len(judges) == 1:
        return replace(longest, frame=frame)
    finished = all(judge.finished for judge in judges)
    if not longest.stops_alone:
        return Sample(frame, majority, conclude(frame, majority, finished))
    harms = _majority_harms(judges)
    rule = rules_over([frame])[0].given([harms])
    (majority,), (conclusion,) = conclude_from(rule, [majority])
    if not (finished and conclusion.finished and conclusion.margin_finding):
        conclusion = conclude(frame, majority, finished)
    if finished and rule.next_look([majority]):
        conclusion = _cut_short(
            conclusion, tally(majority).win_rate, [judge.conclusion for judge in judges]
        )
    return Sample(frame, majority, conclusion, harms=harms)


def _majority_harms(judges: Sequence[Sample]) -> Outcomes | None:
    """The median of the judges that answered. A split counts as a serious error."""
    if not (each := [judge.harms for judge in judges if judge.harms is not None]):
        return None
    rows = np.full((len(each), max(len(judge.outcomes) for judge in judges)), np.nan)
    for row, harms in zip(rows, each, strict=True):
        row[: len(harms)] = harms
    median = np.ma.median(np.ma.masked_invalid(rows), axis=0).filled(np.nan)
    return 0.5 + np.sign(median - 0.5) / 2


def rotated_sample(whole: Sample, judges: Sequence[Sample]) -> Sample:
    """The comparison over all judges' items, less those of a judge that is not among `judges`."""
    positions = np.sort(np.concatenate([judge.positions for judge in judges]))
    if len(positions) == len(whole.outcomes):
        return whole
    found = conclude_share(whole.frame, positions, whole.outcomes, whole.conclusion)
    return Sample(whole.frame.take(positions), whole.outcomes[positions], found)


def _cut_short(own: Conclusion, rate: float | None, judges: Sequence[Conclusion]) -> Conclusion:
    """Judges stop on their own results, which can leave their majority a few items short."""
    winners = {judge.winner for judge in judges}
    ends = [end for j in judges for end in (j.ci_low, j.ci_high) if end is not None]
    unanimous = len(winners) == 1 and None not in winners
    if unanimous and not own.winner and rate is not None and min(ends) <= rate <= max(ends):
        return replace(judges[0], ci_low=min(ends), ci_high=max(ends), notes=(_UNANIMOUS,))
    return replace(own, notes=own.notes or (_CUT_SHORT,))
