"""How far each judge can be believed: its agreement with people, and its biases."""

from collections.abc import Iterator, Sequence

from quorum.analysis.calibration.record import CALIBRATED_ITEMS, CALIBRATED_KAPPA
from quorum.analysis.calibration.rows import CriterionAgreement, JudgeRow, Trust
from quorum.analysis.calibration.tiers import TRUSTWORTHY_KAPPA, decides
from quorum.analysis.caveats.shared import favours_a_slot
from quorum.analysis.report import Report
from quorum.analysis.rows import Caveat
from quorum.analysis.sentences import failure, of_task, places
from quorum.core.grouping import grouped
from quorum.core.languages import direction_label
from quorum.core.wording import counted, listed, number, span

# A bias is named only when its whole interval lies past these.
_LEAST_CONSISTENCY = 0.7
_MOST_LONGER_WINS = 0.65
_MOST_UNLOCATED_SPANS = 0.05


def _by_judge(report: Report) -> dict[str, list[JudgeRow]]:
    return grouped(report.judges, lambda row: row.provider)


def _share_of(some: Sequence[JudgeRow], rows: Sequence[JudgeRow]) -> str:
    if len({row.task for row in rows}) > 1:
        return f"{len(some)} of {len(rows)} pairings of task and language"
    return places([row.language for row in some])


def _judge_failed(report: Report) -> Iterator[Caveat]:
    failed = (row for row in report.judges if row.failed)
    for (task, judge), rows in grouped(failed, lambda row: (row.task, row.provider)).items():
        is_followed = report.providers(task)[:1] == [judge]
        own = (row for row in report.judges if (row.task, row.provider) == (task, judge))
        if is_followed and any(row.calibrated for row in own):
            effect = "The answer counts its verdicts there."
        elif is_followed:
            effect = "Fix the rubric or use another judge before relying on its verdicts."
        elif len(rows) < len(report.languages(task)):
            effect = "The answer does not follow it there."
        else:
            effect = "No figure of its own can be relied on, and the panel leaves it out."
        effect = f"{effect} {_beside_people(rows[0])}" if all(map(_beside_people, rows)) else effect
        yield Caveat(
            code="judge_failed",
            topic="alert",
            text=f"{failure(report, rows)[:-1]}{of_task(report, task)}. {effect}",
            task=task,
            providers=[judge],
            languages=[row.language for row in rows],
        )


def _mixed_versions(report: Report) -> Iterator[Caveat]:
    mixed = (row for row in report.comparisons if len(row.model_versions) > 1)
    for judge, rows in grouped(mixed, lambda row: row.provider).items():
        versions = sorted({version for row in rows for version in row.model_versions})
        text = (
            f"{judge} mixes the model versions {listed(versions)} within "
            f"{counted(len(rows), 'comparison')}. Pin a dated judge model."
        )
        yield Caveat(code="mixed_versions", topic="warning", text=text, providers=[judge])


def _metrics(report: Report) -> Iterator[Caveat]:
    metrics = {row.provider: row.traits for row in report.judges if row.traits.tag}
    for name, traits in metrics.items():
        text = f"{name} is a {traits.tag}, not a judge: it measures {traits.description}."
        yield Caveat(code="metric", topic="judges", text=text, providers=[name])


def _calibration(report: Report) -> Iterator[Caveat]:
    for name, rows in _by_judge(report).items():
        row = rows[0]
        found = (
            f"{row.reading} (kappa {number(row.kappa)}, interval "
            f"{span(row.kappa_ci_low, row.kappa_ci_high)}, on {row.n_labels:,} of its results)"
        )
        if rows[1:]:
            groups = grouped(rows, lambda row: row.reading).items()
            found = "; ".join(f"{words} in {_share_of(some, rows)}" for words, some in groups)
        if any(row.n_labels for row in rows):
            text = f"{name} against people: {found}."
            yield Caveat(code="calibration", topic="judges", text=text, providers=[name])


def _judge_unchecked(report: Report) -> Iterator[Caveat]:
    judges = _by_judge(report).items()
    if names := [
        n
        for n, rows in judges
        if rows[0].traits.needs_calibration and not any(r.n_labels or r.n_renewable for r in rows)
    ]:
        text = (
            f"No person has checked {listed(names)}. A narrow interval does not rule out a "
            "biased judge: collect votes with the command quorum labels serve."
        )
        yield Caveat(code="judge_unchecked", topic="judges", text=text, providers=names)


def _audits(report: Report) -> Iterator[Caveat]:
    """Each kind of finding once per judge, in the words of the first language that has it."""
    for name, rows in _by_judge(report).items():
        found = [(code, text, row) for row in rows for code, text in judge_caveats(row)]
        for code, same in grouped(found, lambda entry: entry[0]).items():
            flagged, (_, text, first) = [row for _, _, row in same], same[0]
            where = f", in {_share_of(flagged, rows)}" if rows[1:] else ""
            if any(other != text for _, other, _ in same):
                where += f", such as {direction_label(first.language)}"
            yield Caveat(
                code=code,
                topic="judges",
                text=f"{name}{where}: {text}",
                providers=[name],
                languages=list(dict.fromkeys(row.language for row in flagged)),
            )


def judge_caveats(row: JudgeRow) -> list[tuple[str, str]]:
    """A code and a sentence for each finding about one judge in one language."""
    return [*(_on_calibration(row) if row.n_labels else ()), *_on_biases(row)]


def _leaning(found: CriterionAgreement) -> tuple[str, str] | None:
    """Which way the judge errs, where the intervals of the two ways lie apart."""
    less, more = sorted((found.lenient, found.strict), key=lambda share: share.value)
    way = "lenient" if more is found.lenient else "strict"
    text = (
        f"It is too {way} on {found.criterion}, in {more.value:.0%} of its choices against "
        f"{less.value:.0%} the other way. Most often it says {found.commonest_mistake}."
    )
    return (f"too_{way}", text) if more.ci_low > less.ci_high else None


def _on_calibration(row: JudgeRow) -> Iterator[tuple[str, str]]:
    low, high = row.kappa_ci_low, row.kappa_ci_high
    criteria = row.scores.criteria if row.scores else ()
    yield from filter(None, map(_leaning, criteria))
    if row.scores and row.kappa is None and row.kappa_with_ties is None:
        text = "Scores on another scale than the rubric's need two outputs of one item to compare."
        yield "other_scale", text
    elif row.n_kappa_items < CALIBRATED_ITEMS:
        text = f"Calibration needs {CALIBRATED_ITEMS} items on which both people and the judge"
        what = "made a choice" if criteria else "name a winner"
        yield "few_labels", f"{text} {what}, and has {row.n_kappa_items}."
    elif low is not None and high is not None and low < CALIBRATED_KAPPA <= high:
        text = f"The kappa's interval, {low:.2f} to {high:.2f}, is too wide to tell whether the"
        yield "kappa_unsure", f"{text} judge clears {CALIBRATED_KAPPA:.2f}. Label more items."
    if row.reading == Trust.FAILED and not row.failed:
        text = "It always picks one model, as people mostly do, which kappa gives no credit for."
        yield "one_sided", f"{text} Label a closer pair."
    if row.calibrated and row.scores and not row.scores.calibrated:
        yield "scores_uncalibrated", "Its verdicts on pairs are calibrated, but its scores are not."
    if row.n_annotators == 1:
        yield "one_annotator", "Calibration rests on one annotator."
    elif row.people is None and not (row.inherited or any(c.people_kappa for c in criteria)):
        text = "No two annotators voted on the same pair, so their own agreement is unknown."
        yield "no_overlap", text
    elif (ceiling := row.people and row.people.kappa) and _beside_people(row):
        yield "annotators_disagree", f"{_beside_people(row)} Clarify the rubric."
    elif ceiling and ceiling.ci_high < TRUSTWORTHY_KAPPA:
        text = f"People agree with each other only at kappa {ceiling.value:.2f}."
        yield "annotators_disagree", f"{text} Clarify the rubric."


def _beside_people(row: JudgeRow) -> str:
    """Empty unless people agree with each other less than a judge has to with them."""
    ceiling = row.people and row.people.kappa
    if not ceiling or not decides(ceiling) or ceiling.value >= CALIBRATED_KAPPA:
        return ""
    return (
        f"People agree with each other only at kappa {ceiling.value:.2f}, less than the "
        f"{CALIBRATED_KAPPA:.2f} that is asked of a judge. It agrees with them at "
        f"{number(row.kappa)}."
    )


def _on_biases(row: JudgeRow) -> Iterator[tuple[str, str]]:
    first = row.first_position_rate
    low, high = row.first_position_ci_low, row.first_position_ci_high
    if first is not None and favours_a_slot(low, high):
        side, share = ("first", first) if first > 0.5 else ("second", 1 - first)
        yield "position_bias", f"It picks the output shown {side} {share:.0%} of the time."
    if (swap := row.swap_consistency) and swap.ci_high < _LEAST_CONSISTENCY:
        text = f"It changes its verdict on {1 - swap.value:.0%} of pairs"
        yield "inconsistent", f"{text} when the sides are swapped."
    longer, people = row.longer_win_rate, row.human_longer_win_rate
    if longer and longer.ci_low > max(_MOST_LONGER_WINS, people.value if people else 0):
        theirs = f", against {people.value:.0%} of people's" if people else ""
        yield "length_bias", f"The longer output takes {longer.value:.0%} of its wins{theirs}."
    if (lost := row.unlocated_span_rate) and lost.value > _MOST_UNLOCATED_SPANS:
        text = f"{lost.value:.0%} of the spans that it quotes are not in the output."
        yield "unlocated_spans", f"{text} They still count as errors."
    if row.same_family:
        names = ", ".join(row.same_family)
        yield "same_family", f"It is of one family with {names}, which it may favour."


RULES = (_judge_failed, _mixed_versions, _metrics, _calibration, _judge_unchecked, _audits)
