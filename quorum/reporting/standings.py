"""The figures of the first screen: each model's main one, over all languages and in each."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from quorum.analysis.comparison_result import ComparisonResult
from quorum.analysis.report import Report
from quorum.analysis.rows import ALL, SummaryRow
from quorum.analysis.sentences import verdict
from quorum.config.judge import PEOPLE
from quorum.core.grouping import grouped
from quorum.core.wording import measured, percent, ranks, rate
from quorum.reporting.document import Table
from quorum.reporting.page.links import caveat_link, items_link, link_to
from quorum.reporting.page.panels import language_label
from quorum.reporting.tables import Columns, table
from quorum.stopping.comparisons import FAILED, FINDING_WORDS

_MOST_LANGUAGES = 3
SIGNS = {"better": "▲", "worse": "▼", "collapse": "!", "open": ""}


class Mark(NamedTuple):
    """One model's figure in one language, or over all."""

    value: float
    low: float | None
    high: float | None
    # Without its interval, and with it.
    brief: str
    text: str
    # One of `SIGNS`, and the same in words.
    tone: str
    result: str
    link: str


@dataclass(frozen=True)
class Standing:
    """One model in one task."""

    task: str
    model: str
    measure: str
    is_rate: bool
    # For a win rate 0.5, at which the models are level.
    even: float | None
    rank: str
    overall: Mark
    # By the language's label. Empty in a task of one language.
    languages: dict[str, Mark | None]


def standings(report: Report) -> list[Standing]:
    """By task, and then the best first. Seeds are pooled, unless the gate tests each."""
    at_gate = any(row.gate for row in report.comparisons)
    tasks = {task: [task] for task in report.tasks} if at_gate else report.repeats
    return [row for task, seeds in tasks.items() for row in _of_task(report, task, seeds)]


def _of_task(report: Report, task: str, seeds: list[str]) -> Iterator[Standing]:
    provider = next(answer.provider or "" for answer in report.task_answers if answer.task in seeds)
    results = (*report.pooled(), *report.by_language())
    met = [r for r in results if (r.task, r.provider) == (task, provider) and r.n_sampled]
    by_anchor = grouped(met, lambda row: row.anchor_model)
    if len(by_anchor) > 1 and any(row.gate for row in met):
        # The gate tests a model against each anchor, so each pair gets a row.
        for anchor, own in by_anchor.items():
            for row in _of_models(report, task, seeds, provider, own):
                name = f"{row.model} against {anchor}"
                yield replace(row, model=name, measure="Win rate, ties as half")
        return
    if len(by_anchor) != 1:
        met = []
    elif not any(row.anchors for row in report.strata if row.task in seeds):
        # Two models without an anchor are seen from the winner's side, as in the answer.
        met = [row.seen_from(met[0].winner or met[0].model) for row in met]
    yield from _of_models(report, task, seeds, provider, met)


def _of_models(
    report: Report, task: str, seeds: list[str], provider: str, met: list[ComparisonResult]
) -> Iterator[Standing]:
    """The summary's measure. Against one anchor, as in `met`, the win rate says more than Elo."""
    languages = report.languages(task)
    own = (row for row in report.summary if row.task == task and not row.column)
    sources = grouped(own, lambda row: row.provider)
    cells = sources.get(provider) or next(iter(sources.values()), [])
    against = {(row.model, row.language): row for row in met}
    at_gate = any(row.gate for row in met)
    if met and (at_gate or provider == PEOPLE or not cells or cells[0].n is None):
        measure, even = f"Win rate against {met[0].anchor_model}{', ties as half' * at_gate}", 0.5
        marks = {key: mark for key, row in against.items() if (mark := _win_rate(row, at_gate))}
    else:
        measure, even = (cells[0].label[0].upper() + cells[0].label[1:] if cells else ""), None
        marks = {
            (r.model, r.language): _score(r, against.get((r.model, r.language)), seeds[0])
            for r in cells
        }
    _flag_collapses(report, seeds, marks)
    board = {row.model: row for row in report.pooled_ratings(task, provider)}
    sign = 1 if cells and even is None and cells[0].lower_is_better else -1
    whole = {model: mark for (model, language), mark in marks.items() if language == ALL}
    several = languages if languages[1:] else []
    for model in sorted(whole, key=lambda model: sign * whole[model].value):
        parts = {language_label(report, at): marks.get((model, at)) for at in several}
        place = board.get(model) if len(board) > 2 and not met else None
        rank = ranks(place.rank_low, place.rank_high) if place else ""
        is_rate = even is not None or cells[0].is_rate
        yield Standing(task, model, measure, is_rate, even, rank, whole[model], parts)


def _flag_collapses(report: Report, seeds: list[str], marks: dict[tuple[str, str], Mark]) -> None:
    """Such a figure leads to the model's faulty outputs in its language."""
    for caveat in (c for c in report.caveats if c.code == "collapse" and c.task in seeds):
        for language in caveat.languages:
            if (key := (caveat.models[0], language)) in marks:
                link = caveat_link(caveat.model_copy(update={"languages": (language,)}))
                marks[key] = marks[key]._replace(tone="collapse", result="collapses", link=link)


def _finding(row: ComparisonResult | None) -> tuple[str, str]:
    if row is None:
        return "open", ""
    if finding := row.margin_finding:
        tone = "worse" if finding in FAILED else "better" if finding == "no_worse" else "open"
        return tone, FINDING_WORDS[finding]
    stands = row.winner and row.winner_survives_correction is not False
    if row.winner:
        return (row.outcome, row.outcome) if stands else ("open", f"perhaps {row.outcome}")
    return "open", verdict(row)


def _win_rate(row: ComparisonResult, at_gate: bool) -> Mark | None:
    value, low, high = row.win_rate, row.ci_low, row.ci_high
    if row.gate:
        value, low, high = row.gate.win_rate, row.gate.ci_low, row.gate.ci_high
    elif at_gate:
        value, low, high = row.win_rate_with_ties, row.with_ties_ci_low, row.with_ties_ci_high
    if value is None:
        return None
    # The gate tests each language, and nothing over all.
    finding = _finding(None if at_gate and not row.gate else row)
    return Mark(value, low, high, percent(value), rate(value, low, high), *finding, items_link(row))


def _score(row: SummaryRow, met: ComparisonResult | None, task: str) -> Mark:
    ends = row.score, row.ci_low, row.ci_high
    language = None if row.language == ALL else row.language
    link = link_to(task=task, language=language, model=row.model)
    tone, result = _finding(met)
    if met and met.winner:
        result += f" than {met.anchor_model}"
    elif row.best and not met:
        tone, result = "better", "the best"
    return Mark(*ends, measured(row, row.score), measured(row, *ends), tone, result, link)


def standings_table(rows: list[Standing]) -> Table:
    """A few languages get a column each. Of many, each model's lowest is named."""
    labels = list(dict.fromkeys(label for row in rows for label in row.languages))
    measures = list(dict.fromkeys(row.measure for row in rows))
    columns: Columns[Standing] = {
        "Task": lambda r: r.task if rows[0].task != rows[-1].task else "",
        "Rank": lambda r: r.rank,
        "Model": lambda r: r.model,
        "Measure": lambda r: r.measure if measures[1:] else "",
        measures[0] if len(measures) == 1 else "Figure": lambda r: r.overall.text,
        "Result": lambda r: r.overall.result,
    }
    if labels[_MOST_LANGUAGES:]:
        return table(rows, columns | {"Lowest in": _lowest})
    return table(rows, columns | {label: partial(_cell, label) for label in labels})


def _cell(label: str, row: Standing) -> str:
    mark = row.languages.get(label)
    return mark.brief + SIGNS[mark.tone] if mark else ""


def _lowest(row: Standing) -> str:
    values = {label: mark.value for label, mark in row.languages.items() if mark}
    label = min(values, key=values.__getitem__, default="")
    return f"{label} {_cell(label, row)}".strip()
