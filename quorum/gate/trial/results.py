"""What a trial found, as rows for JSON and as blocks for a terminal."""

from collections.abc import Iterator, Sequence

from quorum.analysis.calibration.picking import Gap, gap
from quorum.analysis.calibration.record import CALIBRATED_ITEMS, CALIBRATED_KAPPA
from quorum.config.base import Frozen
from quorum.config.criteria import choice_name, choices_in
from quorum.core.languages import direction_label
from quorum.core.wording import figure, number
from quorum.evaluators.base import Result
from quorum.gate.trial.trial import Trial, TriedJudge
from quorum.records.judgments import Judgment
from quorum.reporting.document import Block, Bullets, Paragraph, Section, Table
from quorum.stats.selection import allowance

_MOST_SHOWN, _LONGEST_TEXT = 3, 200


class Disagreement(Frozen):
    """A pair where the judge and people name opposite winners, or an output they grade apart."""

    item_id: str
    source: str
    # The one that was graded. Of a pair, `people` and `judge` are the outputs that they prefer.
    output: str | None
    people: str
    judge: str
    reason: str


class TrialRow(Frozen):
    # The judge's name, with " (plain)" for one that is tried without its guidance and examples.
    provider: str
    task: str
    language: str
    # On the `n` pairs that neither side tied.
    kappa: float | None
    ci_low: float | None
    ci_high: float | None
    n: int
    n_labels: int
    n_missing: int
    # What is taken off its kappa, as it is one of several that were tried.
    allowance: float
    calibrated: bool
    usd_per_1000: float | None
    is_best: bool
    against_best: Gap | None
    against_plain: Gap | None
    recommended: bool
    disagreements: list[Disagreement]


def rows_of(trial: Trial) -> list[TrialRow]:
    """By kappa, the highest first."""
    rows = [_row(trial, entry) for entry in trial.entries]
    return sorted(rows, key=lambda row: -2 if row.kappa is None else row.kappa, reverse=True)


def _row(trial: Trial, entry: TriedJudge) -> TrialRow:
    own, kappa, choice = entry.entrant, entry.entrant.kappa, trial.choice
    assert choice
    is_plain = any(other.without is entry for other in trial.entries)
    return TrialRow(
        provider=entry.judge.name + " (plain)" * is_plain,
        task=trial.stratum.task,
        language=trial.stratum.language,
        kappa=kappa and kappa.value,
        ci_low=kappa and kappa.ci_low,
        ci_high=kappa and kappa.ci_high,
        n=kappa.n if kappa else 0,
        n_labels=len(entry.cases),
        n_missing=len(entry.cases) - len(entry.results),
        allowance=allowance(kappa, trial.n_contenders),
        calibrated=own.is_calibrated(trial.n_contenders),
        usd_per_1000=own.usd_per_1000,
        is_best=own is choice.best,
        against_best=choice.gaps.get(own),
        against_plain=entry.without and gap(own, entry.without.entrant),
        recommended=own is choice.recommended,
        disagreements=list(_disagreements(entry)),
    )


def _disagreements(entry: TriedJudge) -> Iterator[Disagreement]:
    for one, result in entry.results.items():
        item, texts = one.case.item, [output.text for output in one.case.outputs]
        about = {"item_id": item.item_id, "source": item.source}
        if one.pair and not one.agreement(result):
            picked = int(one.pair.vote)
            sides = {"people": texts[1 - picked], "judge": texts[picked]}
            yield Disagreement(**about, **sides, output=None, reason=_reason(result, picked))
        elif one.choices and one.agreement(result) < 1:
            ours = choices_in(result.scores or {})
            people, judge = (
                ", ".join(choice_name(name, side.get(name, "")) for name in one.choices)
                for side in (one.choices, ours)
            )
            reason = _said(result.case.answers[0])
            yield Disagreement(**about, output=texts[0], people=people, judge=judge, reason=reason)


def _reason(result: Result, picked: int) -> str:
    """The judge's reason, with which output it is about."""
    first, answers = result.case.requests[0], result.case.answers
    if first[1:]:
        return f"(With its choice as {'AB'[first.index(picked)]}) {_said(answers[0])}"
    return f"(On its choice) {_said(answers[picked])} (On theirs) {_said(answers[1 - picked])}"


def _said(answer: object) -> str:
    assert isinstance(answer, Judgment)
    errors = (f"{e['severity']}: {e['span'] or 'omission'}" for e in answer.errors or ())
    scores = (f"{name} {value:g}" for name, value in (answer.scores or {}).items())
    return answer.justification or "; ".join([*errors, *scores]) or "none given"


def describe(trials: Sequence[Trial]) -> Iterator[Block]:
    """The disagreements come first, so that the tables and the settings stay on the screen."""
    rows = [rows_of(trial) for trial in trials]
    yield from (_listing(row) for own in rows for row in own if row.disagreements)
    header = ["Judge", "Kappa", "Cases", "$ per 1,000", "Agreement against the best", "Standing"]
    for trial, own in zip(trials, rows, strict=True):
        title = f"{trial.stratum.task}, {direction_label(trial.stratum.language)}"
        blocks = [Table(header, [*map(_cells, own)]), Bullets([*_notes(trial, own)])] if own else []
        yield Section(
            title, blocks or [Paragraph("No judge was tried here, or nothing is labelled.")]
        )


def _cells(row: TrialRow) -> list[str]:
    price = "unknown" if row.usd_per_1000 is None else f"{row.usd_per_1000:,.2f}"
    standing = "calibrated" if row.calibrated else "not calibrated"
    standing += f", failed on {row.n_missing:,}" if row.n_missing else ""
    return [
        row.provider,
        figure(row.kappa, row.ci_low, row.ci_high, 2),
        f"{row.n:,} of {row.n_labels:,}",
        price,
        "best" if row.is_best else _points(row.against_best),
        "recommended" if row.recommended else standing,
    ]


def _points(found: Gap | None) -> str:
    if found is None:
        return "unknown"
    return f"{100 * found.value:+.0f} ({100 * found.ci_low:+.0f} to {100 * found.ci_high:+.0f})"


def _notes(trial: Trial, rows: Sequence[TrialRow]) -> Iterator[str]:
    for row in (row for row in rows if row.against_plain):
        yield (
            f"{row.provider} against its plain self, in points of agreement on the same cases: "
            f"{_points(row.against_plain)}."
        )
    if most := max(row.allowance for row in rows if row.is_best or row.recommended):
        yield (
            f"{trial.n_contenders} judges that were tried on these labels might have passed, so "
            f"about {most:.2f} of a kappa is put down to luck."
        )
    if people := trial.people:
        less = ", less than is asked of a judge" if people.value < CALIBRATED_KAPPA else ""
        yield f"People agree with each other at kappa {number(people.value)}{less}."
    if not any(row.recommended for row in rows):
        yield (
            f"No judge is recommended. That takes kappa {CALIBRATED_KAPPA:.2f} beyond luck, on "
            f"{CALIBRATED_ITEMS} items that neither side ties, and few failures."
        )


def _listing(row: TrialRow) -> Section:
    blocks: list[Block] = []
    for one in row.disagreements[:_MOST_SHOWN]:
        parts = {
            f"Item {one.item_id}": one.source,
            "  Output": one.output,
            "  People choose": one.people,
            "  The judge chooses": one.judge,
        }
        lines = (
            f"{name}: {text[:_LONGEST_TEXT]}{'…' * bool(text[_LONGEST_TEXT:])}"
            for name, text in parts.items()
            if text is not None
        )
        blocks.append(Bullets([*lines, f"  Its reason: {one.reason}"]))
    if more := len(row.disagreements[_MOST_SHOWN:]):
        blocks.append(Paragraph(f"--json has {more:,} more.", "soft"))
    where = f"{direction_label(row.language)} ({row.task})"
    return Section(f"Where {row.provider} contradicts people in {where}", blocks)
