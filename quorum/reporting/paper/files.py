"""Which files a run gives, and their names."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from quorum.analysis.report import Report
from quorum.analysis.systems import SystemTable
from quorum.core.grouping import grouped
from quorum.io.files import save_text
from quorum.reporting.paper import figures, summary, systems

_LONGEST_NAME = 120


def write_paper(report: Report, tables: Sequence[SystemTable], folder: Path) -> list[Path]:
    written: list[Path] = []
    for words, suffix, text in _files(report, tables):
        # Tasks and judges are named by users, so only what is safe in a path is kept.
        stem = re.sub(r"\W+", "-", "-".join(words).replace("+", "p").lower())[:_LONGEST_NAME]
        path, count = folder / f"{stem.strip('-')}.{suffix}", 1
        while path in written:
            path = folder / f"{stem.strip('-')}-{(count := count + 1)}.{suffix}"
        save_text(path, text)
        written.append(path)
    return written


def _files(report: Report, tables: Sequence[SystemTable]) -> Iterator[tuple[list[str], str, str]]:
    yield ["summary"], "md", summary.as_markdown(report)
    yield ["summary"], "tex", summary.as_latex(report)
    yield ["summary"], "csv", summary.as_csv(report)
    yield ["summary", "parts"], "csv", summary.parts_as_csv(report)
    compared = report.leading(report.by_language())
    by_stratum = grouped(compared, lambda row: (row.task, row.language))
    errors = grouped(report.errors, lambda row: (row.task, row.language))
    for table in tables:
        where, language = (table.task, table.language), table.direction
        name = list(where) if report.tasks[1:] else [table.language]
        yield ["systems", *name], "tex", systems.as_latex(table, report)
        yield ["systems", *name], "csv", systems.as_csv(table)
        yield ["systems", *name], "md", systems.as_markdown(table, report)
        for measure in table.measures:
            title = f"{measure.heading} with 95% intervals: {language}"
            yield ["scores", *name, measure.first.provider], "svg", figures.scores(measure, title)
        if rows := by_stratum.get(where):
            about = f"by {report.label(rows[0].provider)}: {language}"
            yield ["win-rates", *name], "svg", figures.win_rates(rows, f"Win rates {about}")
            title = f"Win rates as items came in, {about}"
            yield ["narrowing", *name], "svg", figures.narrowing(rows, title)
        for judge, found in grouped(errors.get(where, []), lambda row: row.provider).items():
            title = f"Errors per 100 outputs, by {judge}: {language}"
            yield ["errors", *name, judge], "svg", figures.errors(found, title)
    for task, rows in grouped(compared, lambda row: row.task).items():
        if report.languages(task)[1:]:
            title = f"Win rates by language, by {report.label(rows[0].provider)}"
            yield (
                ["languages", *[task] * bool(report.tasks[1:])],
                "svg",
                figures.languages(rows, title),
            )
