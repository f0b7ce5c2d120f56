"""Whatever contradicts the judge that the answer follows: people, other judges, metrics, checks."""

from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import NamedTuple

from quorum.analysis.calibration.tiers import Tier
from quorum.analysis.caveats.shared import alert, for_deciding_pairs, language_names
from quorum.analysis.comparison_result import ComparisonResult
from quorum.analysis.outputs import has_collapsed
from quorum.analysis.report import Report
from quorum.analysis.rows import Caveat, CheckRow, MetricRow
from quorum.analysis.sentences import of_task, win_rate
from quorum.config.judge import PANEL, PEOPLE
from quorum.core.grouping import grouped
from quorum.core.wording import counted, listed, percent, rate

_NEARLY_ALL = 0.9
_WEIGHTS = (
    "The panel's rate is over all judges' wins and losses, so a judge that ties less weighs more."
)


class _Lead(NamedTuple):
    """Of the judge's winner, by one metric."""

    metric: str
    size: float
    beyond_noise: bool


def _people_contradict(report: Report, row: ComparisonResult) -> Iterator[Caveat]:
    people = report.same_pair(row).get(PEOPLE)
    if people is None or not row.n_sampled:
        return
    pair = f"{row.model} against {row.anchor_model}{of_task(report, row.task)}"
    if not row.judges:
        if not row.human_representative:
            text = f"People's votes on {pair} are no random sample, so they may not stand for"
            yield alert("votes_not_random", f"{text} all items.", row)
        return
    judge, own, low, high = report.label(row.provider), row.win_rate, people.ci_low, people.ci_high
    rates = f"{win_rate(people)} by people and {win_rate(row)} by {judge}"
    if row.human_win_rate is not None:
        own, low, high = row.win_rate_with_ties, row.human_ci_low, row.human_ci_high
        corrected = rate(row.human_win_rate, low, high)
        judged = rate(own, row.with_ties_ci_low, row.with_ties_ci_high)
        rates = f"{corrected} by people and {judged} by {judge}, ties as half"
    is_apart = own is not None and not (low or 0) <= own <= (1 if high is None else high)
    if row.winner and row.human_winner not in (None, row.winner):
        text = f"People contradict {judge}, and prefer {row.human_winner}: {pair} wins {rates}."
        yield alert("people_contradict", text, row, providers=[row.provider])
    elif people.winner not in (None, row.winner) and not row.human_representative:
        why = "are no random sample"
        if people.human_representative:
            why = f"cover only {language_names(people.languages)}"
        text = (
            f"People's votes favour {people.winner}: {pair} wins {rates}. The answer does not "
            f"follow them, as they {why}."
        )
        yield alert("people_differ", text, row, providers=[row.provider])
    elif row.winner and row.human_representative and not row.human_winner and is_apart:
        text = f"People's votes do not confirm that {row.winner} is better: {pair} wins {rates}."
        yield alert("people_do_not_confirm", text, row, providers=[row.provider])


def _judge_contradicts(report: Report, row: ComparisonResult) -> Iterator[Caveat]:
    others = report.same_pair(row)
    judges = [other for name, other in others.items() if name in other.judges]
    # A judge of some languages, or one that failed in some, has no word on the others' sum.
    judges = [other for other in judges if {*row.languages} <= {*other.languages}]
    if row.tier == Tier.HUMAN_CALIBRATED and row.n_languages > 1:
        judges = [other for other in judges if not other.evidence.judge_failed]
    opposed = [other for other in judges if other.winner not in (None, row.winner)]
    if opposed and row.winner:
        rates = listed(f"{win_rate(o)} by {report.label(o.provider)}" for o in (*opposed, row))
        text = (
            f"{listed(report.label(other.provider) for other in opposed)} would pick "
            f"{opposed[0].winner} instead{of_task(report, row.task)}: {row.model} against "
            f"{row.anchor_model} wins {rates}."
        )
        yield alert("judge_contradicts", text, row, providers=[o.provider for o in opposed])


def _rotation(report: Report, row: ComparisonResult) -> Iterator[Caveat]:
    judges = [other for other in report.same_pair(row).values() if other.is_share]
    if not judges or not (row.is_share or row.provider == PANEL):
        return
    rates = listed(
        (f"{win_rate(j)} by {j.provider} on {counted(j.n_sampled, 'item')}" for j in judges),
        len(judges),
    )
    text = f"{row.model} against {row.anchor_model}{of_task(report, row.task)} wins {rates}."
    if row.evidence.judges_agree:
        text = f"Each item went to one judge. {text} {_WEIGHTS}"
        yield Caveat(code="rotation", topic="certainty", text=text, task=row.task)
    else:
        text = f"The judges differ by more than chance: {text} {_WEIGHTS}"
        yield alert("rotating_judges_differ", text, row, providers=[j.provider for j in judges])


def _metrics_contradict(report: Report) -> Iterator[Caveat]:
    opposed = (row for row in report.deciding_pairs() if _is_opposed(report, row))
    for (task, winner), rows in grouped(opposed, lambda row: (row.task, row.winner)).items():
        names = {lead.metric.lower(): lead.metric for lead in _leads(report, rows[0])}
        rivals = listed((row.pair[row.model == winner] for row in rows), most=3)
        text = (
            f"Every metric ({listed(names.values())}) puts {winner} below {rivals}"
            f"{of_task(report, task)}, against the unchecked word of {rows[0].provider}."
        )
        yield alert("metrics_contradict", text, rows[0], providers=[rows[0].provider])


def _is_opposed(report: Report, row: ComparisonResult) -> bool:
    """All metrics point the other way, and at least one of them beyond noise."""
    judges = report.judges_behind(row)
    unchecked = any(judge.traits.needs_calibration and not judge.calibrated for judge in judges)
    if not (row.winner and unchecked) or row.human_winner or report.traits(row.provider).tag:
        return False
    leads = list(_leads(report, row))
    return all(lead.size < 0 for lead in leads) and any(lead.beyond_noise for lead in leads)


def _leads(report: Report, row: ComparisonResult) -> Iterator[_Lead]:
    row = row.seen_from(row.winner or row.model)
    for name, other in report.same_pair(row).items():
        if report.traits(name).tag and other.win_rate is not None:
            yield _Lead(name, other.win_rate - 0.5, bool(other.winner))
    own = (score for score in report.metrics if score.task == row.task and score.model in row.pair)
    for name, scores in grouped(own, lambda score: score.label).items():
        scores.sort(key=lambda score: score.model != row.model)
        pairs = [both for both in grouped(scores, lambda s: s.language).values() if both[1:]]
        sign = -1 if scores[0].lower_is_better else 1
        if gaps := [sign * (ours.score - theirs.score) for ours, theirs in pairs]:
            clear = any(gap < 0 and _differ(both) for gap, both in zip(gaps, pairs, strict=True))
            yield _Lead(name, fmean(gaps), clear)


def _differ(both: Sequence[MetricRow]) -> bool:
    """By the paired bootstrap. Where neither is the anchor, by one's interval, which is wider."""
    for row, other in (both, both[::-1]):
        if row.anchor_model == other.model and row.p_value is not None:
            return row.p_value < 0.05
    low, high = both[0].ci_low, both[0].ci_high
    return low is not None and high is not None and not low <= both[1].score <= high


def _checks_contradict(report: Report, pair: ComparisonResult) -> Iterator[Caveat]:
    winner = pair.human_winner or pair.winner
    loser = pair.pair[winner == pair.model]
    rows = {(r.model, r.check): r for r in report.overall_checks if r.task == pair.task}
    found = [
        f"{ours.label} {percent(ours.mean)} against {percent(theirs.mean)}"
        for (model, check), ours in rows.items()
        if model == winner and (theirs := rows.get((loser, check))) and _is_below(ours, theirs)
        if not _is_due_to_collapse(report, ours, theirs)
    ]
    if found:
        text = (
            f"{'Checks point' if found[1:] else 'A check points'} the other way"
            f"{of_task(report, pair.task)}: {winner} scores below {loser}, on {listed(found)}."
        )
        yield alert("checks_contradict", text, pair)


def _is_due_to_collapse(report: Report, ours: CheckRow, theirs: CheckRow) -> bool:
    """Whether nearly all of the gap lies where the model collapses, which is an alert already."""
    outputs = (r for r in report.outputs if (r.task, r.model) == (ours.task, ours.model))
    collapsed = {row.language for row in outputs if has_collapsed(row)}
    checks = (r for r in report.checks if (r.task, r.check) == (ours.task, ours.check))
    means = {(row.model, row.language): row.mean or 0 for row in checks}
    shared = (at for model, at in means if model == ours.model and (theirs.model, at) in means)
    gaps = {at: means[theirs.model, at] - means[ours.model, at] for at in shared}
    inside = sum(gap for language, gap in gaps.items() if language in collapsed)
    return inside > 0 and inside >= _NEARLY_ALL * sum(gaps.values())


def _is_below(ours: CheckRow, theirs: CheckRow) -> bool:
    """By their paired difference. Where neither is the anchor, by intervals that lie apart."""
    for row, other, sign in ((ours, theirs, -1), (theirs, ours, 1)):
        if row.anchor_model == other.model:
            return bool(row.beyond_noise) and sign * (row.difference or 0) > 0
    return ours.ci_high is not None and ours.ci_high < (theirs.ci_low or 0)


RULES = (
    for_deciding_pairs(_people_contradict),
    for_deciding_pairs(_judge_contradicts),
    for_deciding_pairs(_rotation, most=1),
    _metrics_contradict,
    for_deciding_pairs(_checks_contradict),
)
