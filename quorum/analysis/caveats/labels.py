"""People's labels: how many there are, the calibrations that rest on them, and how many lack."""

import shlex
from collections.abc import Iterator, Sequence

from quorum.analysis.calibration.needs import in_words, labels_needed
from quorum.analysis.calibration.record import JudgeCalibration
from quorum.analysis.calibration.rows import JudgeRow
from quorum.analysis.caveats.shared import language_names
from quorum.analysis.label_counts import LabelCountRow, VotesNeeded
from quorum.analysis.report import Report
from quorum.analysis.rows import Caveat, Topic
from quorum.analysis.sentences import of_task
from quorum.core.grouping import grouped
from quorum.core.languages import direction_label
from quorum.core.wording import counted, listed
from quorum.stats.ppi import FEWEST_LABELS

_CHANGES = {
    "model_version": "its replies name another model version than they did on the labelled run",
    "judge": "its model or settings are not those of the labelled run",
    "rubric": "the labels were given under another rubric or context",
}


def _given(report: Report) -> Iterator[Caveat]:
    votes = sum(row.n_votes - row.n_shared_votes for row in report.label_counts)
    scores = sum(row.n_scores - row.n_shared_scores for row in report.label_counts)
    if parts := [counted(n, noun) for n, noun in ((votes, "vote"), (scores, "score")) if n]:
        text = f"People gave {listed(parts)} on this run's outputs."
        yield Caveat(code="labels_given", topic="judges", text=text)


def _votes_needed(report: Report) -> Iterator[Caveat]:
    rows = report.label_counts
    pairs = [(row, pair) for row in rows for pair in row.uncorrected]
    is_corrected = any(row.human_win_rate is not None for row in report.by_language())
    if not is_corrected and not any(pair.n_random for _, pair in pairs):
        return

    def named(row: LabelCountRow, pair: VotesNeeded) -> str:
        language = f" in {direction_label(row.language)}" if report.languages(row.task)[1:] else ""
        return f"{pair.model} against {pair.anchor_model}{language}{of_task(report, row.task)}"

    units = f"{FEWEST_LABELS} documents or source texts"
    if short := sorted((x for x in pairs if x[1].more_votes), key=lambda x: x[1].more_votes or 0):
        total = counted(sum(pair.more_votes or 0 for _, pair in short), "more random vote")
        each = listed(f"{pair.more_votes} on {named(row, pair)}" for row, pair in short)
        text = f"A corrected win rate takes votes on {units} for each pair of models, so it needs"
        yield Caveat(code="votes_needed", topic="judges", text=f"{text} {total}: {each}.")
    if never := [named(row, pair) for row, pair in pairs if pair.more_votes is None]:
        text = f"No votes can correct the win rate of {listed(never)}: the outputs differ on"
        yield Caveat(code="too_few_to_correct", topic="judges", text=f"{text} fewer than {units}.")


def provenance(records: Sequence[JudgeCalibration]) -> str:
    """As in "2026-03-01, on 200 labels of a and b (run night-1)"."""
    days = sorted({record.measured_at[:10] for record in records})
    models = listed(sorted({model for record in records for model in record.models}))
    runs = sorted({run for record in records for run in record.run_ids})
    return (
        f"{' to '.join(dict.fromkeys((days[0], days[-1])))}, on "
        f"{counted(sum(record.n_labels for record in records), 'label')} of {models} "
        f"(run{'s' * (len(runs) > 1)} {listed(runs)})"
    )


def lapse(row: JudgeRow) -> str:
    return f"calibration has lapsed, as {_CHANGES[row.lapsed or 'judge']}"


def renewal(run_id: str) -> str:
    command = f"quorum calibrate --run-id {shlex.quote(run_id)} --renew"
    return f"Renew it from the stored labels, for a few calls: `{command}`"


def _records(rows: Sequence[JudgeRow]) -> list[JudgeCalibration]:
    """Tasks of a sweep may share one."""
    distinct = dict.fromkeys((row.language, row.calibration) for row in rows)
    return [record for _, record in distinct if record]


def _calibrations(report: Report) -> Iterator[Caveat]:
    """Where each judge's calibration comes from, or why it has ended."""
    for rows in grouped(report.judges, lambda row: row.provider).values():
        if some := [row for row in rows if row.calibration and row.calibration.revoked]:
            text = (
                f"calibration is revoked, as people contradicted it on {provenance(_records(some))}"
            )
            yield _of_judge("calibration_revoked", "alert", text, some)
        if some := [row for row in rows if row.inherited and row.calibrated]:
            text = f"calibrated on {provenance(_records(some))}"
            yield _of_judge("calibration_inherited", "judges", text, some)
        for some in grouped((row for row in rows if row.lapsed), lambda row: row.lapsed).values():
            fix = renewal(report.run_id) if any(r.n_renewable for r in some) else "Label this run"
            yield _of_judge("calibration_lapsed", "warning", f"{lapse(some[0])}. {fix}", some)
        if some := [row for row in rows if row.n_renewable and not row.lapsed]:
            text = (
                "calibration leaves out the labels on pairs that it has not judged "
                f"({sum(row.n_renewable for row in some):,}). {renewal(report.run_id)}"
            )
            yield _of_judge("labels_unjudged", "judges", text, some)


def _of_judge(code: str, topic: Topic, text: str, rows: Sequence[JudgeRow]) -> Caveat:
    name, languages = rows[0].provider, list(dict.fromkeys(row.language for row in rows))
    text = f"{name} in {language_names(languages)}: {text}."
    return Caveat(code=code, topic=topic, text=text, providers=[name], languages=languages)


def _labels_needed(report: Report) -> Iterator[Caveat]:
    """Before the first label, `judge_unchecked` says all that there is to say."""
    rows = [
        row
        for row in report.judges
        if row.traits.needs_calibration and not (row.lapsed and row.n_renewable)
    ]
    needed = labels_needed(rows)
    if any(needed.values()) and any(row.n_labels for row in rows):
        yield Caveat(
            code="labels_needed",
            topic="note",
            text=f"Calibration needs about so many more labels: {in_words(needed)}.",
            languages=list(dict.fromkeys(language for (_, language), n in needed.items() if n)),
        )


RULES = (_given, _votes_needed, _calibrations, _labels_needed)
