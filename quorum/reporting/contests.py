"""Every comparison of a run, the panel's included, in the form that the statistics take."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from quorum.calibration.assess import Assessment
from quorum.config.judge import PANEL
from quorum.reporting.grouping import grouped
from quorum.reporting.signature import Settings, settings_of
from quorum.sampling.comparisons import Comparison, Conclusion
from quorum.sampling.replay import conclude_from
from quorum.sampling.rules.findings import Evidence as Sample
from quorum.sampling.rules.single import SingleSampler
from quorum.sampling.view import ComparisonView, RunView, StratumView
from quorum.stats.wilson import tally

_CUT_SHORT = "The panel's majority ends where most of its judges stopped."
_UNANIMOUS = "Where every judge stopped on the same winner, the panel's interval spans theirs."


@dataclass(frozen=True)
class Contest:
    stratum: StratumView
    # The panel's view has outcomes, and no verdicts of its own.
    view: ComparisonView
    sample: Sample
    settings: Settings

    @property
    def key(self) -> Comparison:
        return self.view.comparison

    @property
    def is_metric(self) -> bool:
        return self.key.judge != PANEL and self.stratum.config.judges[self.key.judge].is_metric


def contests_of(run: RunView, assessment: Assessment) -> list[Contest]:
    """In the plan's order, with each pair's panel after its judges."""
    return [
        Contest(
            stratum, view, Sample.of(stratum, view), settings_of(run.plan.version, stratum, judges)
        )
        for stratum in run.strata
        for view, judges in _views(stratum, assessment)
    ]


def _views(
    stratum: StratumView, assessment: Assessment
) -> Iterator[tuple[ComparisonView, list[str]]]:
    """Each with the judges behind it."""
    seated = assessment.panel_judges[stratum.config.task, stratum.config.language]
    for views in grouped(stratum.comparisons, lambda view: view.comparison[:4]).values():
        yield from ((view, [view.comparison.judge]) for view in views)
        members = [view for view in views if view.comparison.judge in seated]
        if members := [view for view in members if tally(view.outcomes).sampled] or members:
            yield _panel_view(stratum, members, assessment), [m.comparison.judge for m in members]


def _panel_view(
    stratum: StratumView, members: list[ComparisonView], assessment: Assessment
) -> ComparisonView:
    """The majority is read under the stop rule like one more judge, so its error rate holds too."""
    key = members[0].comparison._replace(judge=PANEL)
    if len(members) == 1:
        return ComparisonView(key, [], members[0].outcomes, members[0].conclusion)
    first = Sample.of(stratum, members[0])
    sampler = SingleSampler(key, first.schedule)
    outcomes = assessment.panel_outcomes[key]
    if first.stops_alone:
        (outcomes,), _ = conclude_from(sampler, [outcomes])
    finished = all(member.conclusion.status != "incomplete" for member in members)
    (conclusion,) = sampler.conclude([outcomes], finished)
    if finished and first.stops_alone and sampler.next_look([outcomes]):
        conclusion = _cut_short(
            conclusion, tally(outcomes).win_rate, [member.conclusion for member in members]
        )
    return ComparisonView(key, [], outcomes, conclusion)


def _cut_short(own: Conclusion, rate: float | None, judges: Sequence[Conclusion]) -> Conclusion:
    """Judges stop on their own results, which can leave their majority a few items short."""
    winners = {judge.winner for judge in judges}
    ends = [end for j in judges for end in (j.ci_low, j.ci_high) if end is not None]
    unanimous = len(winners) == 1 and None not in winners
    if unanimous and not own.winner and rate is not None and min(ends) <= rate <= max(ends):
        return replace(judges[0], ci_low=min(ends), ci_high=max(ends), note=_UNANIMOUS)
    return replace(own, note=own.note or _CUT_SHORT)
