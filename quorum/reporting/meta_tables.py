"""Tables of how well metrics and judges agree with people's order and error spans."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from quorum.analysis.calibration.rows import JudgeRow, MetaEvaluation
from quorum.analysis.meta import MetaRow
from quorum.analysis.report import Report
from quorum.config.judge import PEOPLE
from quorum.core.wording import figure, number
from quorum.reporting.document import Table
from quorum.reporting.tables import place_columns, table


def of_metrics(rows: Sequence[MetaRow]) -> Table:
    def cell(name: str) -> Callable[[MetaRow], str]:
        def text(row: MetaRow) -> str:
            low, high = row.intervals.get(name, (None, None))
            return figure(getattr(row, name), low, high, 3)

        return text

    return table(
        rows,
        {
            "From": lambda r: r.source_language,
            "Language": lambda r: r.language,
            "Metric": lambda r: r.metric,
            "System pairs right": cell("system_pairwise_accuracy"),
            "Soft accuracy": cell("soft_pairwise_accuracy"),
            "System Pearson": cell("system_pearson"),
            "Segment Pearson": cell("segment_pearson"),
            "Segment accuracy": cell("segment_accuracy"),
            "Items": lambda r: r.n_items,
        },
    )


class _Line(NamedTuple):
    task: str
    language: str
    who: str
    found: MetaEvaluation


def of_judges(report: Report, rows: Sequence[JudgeRow]) -> Table:
    """Each language ends with a row for one annotator against another, where there are two."""
    judges = [(row, report.label(row.provider), row.meta_evaluation) for row in rows]
    people = [(row, PEOPLE, row.people_meta_evaluation) for row in rows]
    lines = (_Line(r.task, r.language, who, found) for r, who, found in judges + people if found)

    def order(field: str, line: _Line) -> str:
        return number(getattr(line.found.order, field, None), 3)

    def spans(field: str, line: _Line) -> str:
        return number(getattr(line.found.spans, field, None), 3)

    return table(
        sorted(dict.fromkeys(lines), key=lambda line: line[:2]),
        place_columns(report.judges)
        | {
            "Judge": lambda r: r.who,
            "System pairs right": lambda r: order("system_pairwise_accuracy", r),
            "Of pairs": lambda r: r.found.order and r.found.order.n_system_pairs,
            "Soft accuracy": lambda r: order("soft_pairwise_accuracy", r),
            "Segment accuracy": lambda r: order("segment_accuracy", r),
            "Items": lambda r: r.found.order and r.found.order.n_items,
            "Span precision": lambda r: spans("precision", r),
            "Span recall": lambda r: spans("recall", r),
            "Span F1": lambda r: spans("f1", r),
        },
    )
