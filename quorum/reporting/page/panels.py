"""Rows split by task, language or judge, of which the page shows one part at a time."""

from collections.abc import Callable, Sequence
from typing import Any

from quorum.analysis.report import Report
from quorum.analysis.rows import ALL
from quorum.core.grouping import grouped
from quorum.core.languages import direction_label, split_direction
from quorum.reporting.document import Block, Panels


def split(
    report: Report, rows: Sequence[Any], fill: Callable[[list[Any]], list[Block]], *fields: str
) -> Panels:
    """By task, and by each of `fields`. A field with one value gets no menu.

    `fill` makes the blocks of each panel from its rows, and those of the text from all rows.
    """
    fields = "task", *fields
    tasks = [task for name, seeds in report.repeats.items() for task in (name, *seeds)]
    rows = sorted(rows, key=lambda row: tasks.index(row.task))
    groups = grouped(rows, lambda row: tuple(getattr(row, field) for field in fields))
    menus = {
        field: {value: _label(report, field, value) for value in values}
        for index, field in enumerate(fields)
        if len(values := dict.fromkeys(key[index] for key in groups)) > 1
    }
    parts = [(dict(zip(fields, key, strict=True)), fill(some)) for key, some in groups.items()]
    return Panels(menus, parts, fill(rows))


def language_label(report: Report, language: str) -> str:
    """Beside a direction from another language, one from English names its source too."""
    if language == ALL:
        return "All languages"
    in_full = len({split_direction(row.language)[0] for row in report.strata}) > 1
    varieties = {row.variety for row in report.strata if row.language == language}
    variety = varieties.pop() if len(varieties) == 1 else None
    return direction_label(language, variety, in_full=in_full)


def _label(report: Report, field: str, value: str) -> str:
    if field == "language":
        return language_label(report, value)
    return report.label(value) if field == "provider" else value
