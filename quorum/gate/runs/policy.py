"""A run's policy: the defects and doubts that follow from what was measured."""

from collections.abc import Iterator
from itertools import chain, islice

from quorum.analysis.calibration.record import CALIBRATED_ITEMS, CALIBRATED_KAPPA
from quorum.core.wording import counted, listed, some
from quorum.gate.findings import Finding, Reasons
from quorum.gate.runs.conditions import conditions
from quorum.gate.runs.rows import (
    BlockingCheck,
    CheckFall,
    Collapse,
    FaultRise,
    GatedPair,
    JudgeResult,
    MeasuredRow,
    MeasuredRun,
)
from quorum.stats.wilson import wilson
from quorum.stopping.comparisons import Shortage

# Under `stop=gate` a tie speaks for the model, and kappa leaves ties out. So a judge's share of
# ties may exceed people's only by so much: on the labelled pairs, and on a run's own, closer ones.
MOST_EXCESS_TIES = 0.25
MOST_EXCESS_TIES_UNLABELLED = 0.5
# The chance that noise alone shows a fall in some check or a rise in some fault, over a whole run.
FAULT_ALPHA = 0.01
# The providers that are known to be no LLM. Of any other metric, that is its user's claim.
KNOWN_METRICS = ("chrf", "comet")


def findings(run: MeasuredRun) -> Iterator[Finding]:
    found = [*_of_rows(run), *gaps(run)]
    passes = all(finding.kind == "condition" for finding in found)
    yield from (Finding("condition", *one) for one in conditions(run, passes))
    yield from found


def _of_rows(run: MeasuredRun) -> Iterator[Finding]:
    for row in (*run.checks, *run.falls, *run.faults, *run.collapses, *run.matchups):
        about = row.model_dump(include={"model", "anchor", "task", "language"})
        for code, text in defects(row, run.margin):
            if row.language in run.advisory_languages:
                yield Finding("condition", code, f"Advisory: {row.name}: {text}.", about)
            else:
                yield Finding("defect", code, f"{row.name}: {text}.", about)
        for code, text in doubts(row, run.margin):
            yield Finding("doubt", code, f"{row.name}: {text}.", about)
        if isinstance(row, GatedPair):
            for result in (result for result in row.readings if not result.counts):
                for _, text in against(result, bar(run.margin, row.margin)):
                    said = f"{row.name}: {text}. It has no vote here, so look at the outputs."
                    yield Finding("condition", "advisory_alarm", said, about)


def gaps(run: MeasuredRun) -> Iterator[Finding]:
    """The doubts about what the run lacks."""
    for name in run.lacking_outputs:
        yield Finding("doubt", "outputs_absent", f"{name}: outputs are absent; resume the run.")
    for row in run.absences:
        text = (
            f"{row.task}, {row.language}: the data has no outputs of {row.lacking}; "
            "add them, or gate the other languages with --language."
        )
        yield Finding("doubt", "not_in_data", text, {"task": row.task, "language": row.language})
    deciding = [pair for pair in run.matchups if pair.language not in run.advisory_languages]
    if not any(p.required or any(r.is_checks for r in p.readings) for p in deciding):
        text = "No task of the run is judged, so nothing shows the model to be no worse."
        yield Finding("doubt", "nothing_measured", text)


def bar(margin: float, own_margin: float | None = None) -> float:
    """The win rate below which a model is worse than its anchor. A stop rule's own margin holds."""
    return round(0.5 - (margin if own_margin is None else own_margin), 12)


def against(result: JudgeResult, least: float) -> Reasons:
    """What a judge has surely found, whether or not it has a vote."""
    if result.ceiling < least:
        rate = f"a win rate of {result.figures}, below {least:g}"
        yield "worse", f"{result.judge} finds it worse, with {rate}"
    if result.serious and result.serious.surely_rise:
        yield "serious_errors", f"{result.judge} finds more serious errors: {result.serious.counts}"


def defects(row: MeasuredRow, margin: float) -> Reasons:
    where = f"; most of all in {listed(row.slices)}" if row.slices else ""
    return ((code, text + where) for code, text in _defects(row, margin))


def _defects(row: MeasuredRow, margin: float) -> Reasons:
    match row:
        case BlockingCheck(failed_items=[_, *_]):
            items = f"{some(row.failed_items, 'item')}; first, {row.detail}"
            yield "blocking_check", f"blocking check {row.check} fails on {items}"
        case CheckFall():
            worse = f"{row.n_worse} of {row.n} outputs, and better on {row.n_better}"
            yield "check_fall", f"by the check {row.check} it is worse than {row.anchor} on {worse}"
        case FaultRise():
            rise = f"to {row.n_model} of {row.n}, from {row.n_anchor} by {row.anchor}"
            yield "fault_rise", f"{row.fault.replace('_', '-')} outputs rose {rise}"
        case Collapse():
            faulty = f"{row.fault.replace('_', '-')} outputs on {row.n_faulty} of {row.n}"
            yield "collapse", f"it collapses, with {faulty}"
        case GatedPair():
            for result in (result for result in row.readings if result.counts):
                yield from against(result, bar(margin, row.margin))


def doubts(pair: MeasuredRow, margin: float) -> Reasons:
    """Why a comparison that PASS needs does not show the model to be no worse."""
    if not isinstance(pair, GatedPair) or not pair.required or pair.identical:
        return
    if any(defects(pair, margin)):
        return
    if not (voters := [result for result in pair.readings if result.counts]):
        yield from _without_a_vote(pair)
        return
    least = bar(margin, pair.margin)
    # Each judge's first doubt is enough.
    each = (chain(_gap_in_data(r), _below(r, least), _harm(r), _blind_spots(r)) for r in voters)
    yield from (found := [first for reasons in each for first in islice(reasons, 1)])
    if pair.unweighed:
        yield "not_weighed", f"the gate cannot weigh {listed(pair.unweighed)}"
    if pair.people_find_it_worse and not found:
        yield "people_find_it_worse", "people's votes find it worse"


def _gap_in_data(result: JudgeResult) -> Reasons:
    asked = result.n_sampled + result.n_missing
    if not result.finished:
        yield "unfinished", f"{result.judge} did not finish; resume the run"
    elif result.n_missing > result.max_missing * asked:
        left = f"{result.n_missing} of {asked} items unjudged, more than {result.max_missing:.0%}"
        yield "too_much_missing", f"{result.judge} left {left}"
    elif result.win_rate is None:
        yield "only_ties", f"{result.judge} found no decisive item"


def _below(result: JudgeResult, least: float) -> Reasons:
    if result.floor >= least:
        return
    whose = "the checks'" if result.is_checks else f"{result.judge}'s"
    text = f"{whose} win rate {result.figures} may lie below {least:g}"
    ran_out = _shortage(result, result.short_of) * result.ties_as_half
    if (result.ci_low or 0) >= least:
        yield "missing_could_decide", f"{text} if its missing items are losses{ran_out}"
    else:
        yield "may_be_worse", text + ran_out


def _harm(result: JudgeResult) -> Reasons:
    if (found := result.serious) and found.short_of:
        rise = f"may rise by {found.rise_high:.1%}, and {found.allowed:.1%} is allowed"
        missing = f", with {found.n_missing} unanswered taken as added" * bool(found.n_missing)
        text = f"by {result.judge}, serious errors {rise} ({found.counts}{missing})"
        yield "may_do_harm", text + _shortage(result, found.short_of)


def _shortage(result: JudgeResult, short_of: Shortage | None) -> str:
    items = f"its {result.n_sampled + result.n_missing} items"
    return f"; {items} {'come from too few documents' if short_of == 'documents' else 'ran out'}"


def _blind_spots(result: JudgeResult) -> Reasons:
    """Why a judge may have failed to see a gap, which would look like no gap."""
    name, shown = result.judge, result.calibration
    if result.one_order:
        yield "one_order", f"{name} saw each pair in one order; run with orders=both"
    if not (result.needs_calibration and result.ties_as_half and shown and shown.n_differing):
        return
    judge, people = (n / shown.n_differing for n in (shown.judge_ties, shown.human_ties))
    if judge > people + MOST_EXCESS_TIES:
        ties = f"{name} ties {judge:.0%} of the labelled pairs and people {people:.0%}"
        remedy = "use a judge that tells more pairs apart"
        yield "ties_too_much", f"{ties}, so its ties may hide a regression; {remedy}"
    now = wilson(result.n_ties, result.n_differing)
    if now and now.low > people + MOST_EXCESS_TIES_UNLABELLED:
        ties = f"{name} ties {result.n_ties} of {result.n_differing} differing pairs"
        before = f"people tied {people:.0%} of the labelled ones"
        yield "ties_too_much", f"{ties}, where {before}; label pairs of this run"


def _without_a_vote(pair: GatedPair) -> Reasons:
    if pair.unweighed:
        instead = listed(pair.unweighed)
        yield "not_weighed", f"no judge compared them, and the gate cannot weigh {instead}"
    elif not pair.readings:
        yield "not_compared", "the run did not compare them; run its pairwise stage with a judge"
    elif not (judges := [result for result in pair.readings if result.needs_calibration]):
        yield "only_metrics", "only a metric compared them, and a metric has no vote"
    else:
        text = f"no judge is calibrated here ({', '.join(map(_calibration_state, judges))})"
        takes = f"that takes kappa {CALIBRATED_KAPPA} on {CALIBRATED_ITEMS} items (`quorum labels`)"
        yield "not_calibrated", text if all(j.remedy for j in judges) else f"{text}; {takes}"
        for judge in judges:
            yield from _gap_in_data(judge)


def _calibration_state(result: JudgeResult) -> str:
    if result.remedy:
        return f"{result.judge}: {result.remedy}"
    if result.kappa is None:
        return f"{result.judge} has no labels"
    return f"{result.judge} has kappa {result.kappa:.2f} on {counted(result.n_kappa_items, 'item')}"
