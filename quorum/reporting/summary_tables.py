"""The summary table, models by tasks, and under it each task by language and by slice."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from quorum.analysis.report import Report
from quorum.analysis.rows import ALL, SummaryRow
from quorum.analysis.sentences import failure
from quorum.config.judge import PEOPLE
from quorum.core.grouping import grouped
from quorum.core.wording import UNKNOWN, listed, measured
from quorum.reporting.document import Block, Paragraph, Section, Table
from quorum.reporting.page.panels import language_label

_BEST, _PARTIAL = "*", "†"


@dataclass(frozen=True)
class Grid:
    title: str
    models: list[str]
    # Each column's heading, and its cells by model.
    columns: list[tuple[str, dict[str, SummaryRow]]]
    notes: list[str]

    def rows(self, write: Callable[[SummaryRow, str], str]) -> list[list[str]]:
        """Each model's name and cells. `write` is given a figure and the marks that follow it."""

        def cell(cells: dict[str, SummaryRow], model: str) -> str:
            if (row := cells.get(model)) is None:
                return UNKNOWN
            return write(row, _BEST * row.best + _PARTIAL * _is_partial(row, cells))

        return [[m, *(cell(cells, m) for _, cells in self.columns)] for m in self.models]


def grids(report: Report) -> list[Grid]:
    """The summary first. It has no column where people's scales may differ between languages."""
    whole = [row for row in report.summary if row.language == ALL and not row.column]
    found = [_grid(report, "Summary", whole, task_heading, is_ordered=True)]
    for (task, _), rows in grouped(report.summary, lambda r: (r.task, r.provider)).items():
        name = task_heading(rows[0])
        if report.languages(task)[1:]:
            parts = [row for row in rows if not row.column]
            title = f"{name} by language"
            found.append(_grid(report, title, parts, lambda r: language_label(report, r.language)))
        for column, parts in grouped((r for r in rows if r.column), lambda r: r.column).items():
            found.append(_grid(report, f"{name} by {column}", parts, lambda r: r.value or ""))
    return [grid for grid in found if grid.columns]


def task_heading(row: SummaryRow) -> str:
    return f"{row.task} {PEOPLE}" if row.provider == PEOPLE else row.task


def as_blocks(grid: Grid) -> list[Block]:
    def cell(row: SummaryRow, marks: str) -> str:
        return f"{measured(row, row.score, row.ci_low, row.ci_high)} {marks}".strip()

    header = ["Model", *(heading for heading, _ in grid.columns)]
    return [Table(header, grid.rows(cell)), Paragraph(" ".join(grid.notes), "soft")]


def summary_section(report: Report) -> Section:
    blocks: list[Block] = []
    for grid in grids(report):
        is_main = grid.title == "Summary"
        blocks += as_blocks(grid) if is_main else [Section(grid.title, as_blocks(grid), "folded")]
    return Section("Summary", blocks)


def _grid(
    report: Report,
    title: str,
    rows: Sequence[SummaryRow],
    heading: Callable[[SummaryRow], str],
    is_ordered: bool = False,
) -> Grid:
    by_place = grouped(rows, lambda row: (row.task, row.provider, row.language, row.value))
    columns = [(heading(own[0]), {row.model: row for row in own}) for own in by_place.values()]
    # A task's parts keep the order of its whole.
    sources, present = {(r.task, r.provider) for r in rows}, {row.model for row in rows}
    ordered = (r.model for r in report.summary if (r.task, r.provider) in sources)
    models = [model for model in dict.fromkeys(ordered) if model in present]
    labels = grouped(rows, lambda row: row.label + ", lower is better" * row.lower_is_better)
    notes = [
        f"{listed(dict.fromkeys(map(task_heading, own)), most=len(own))}: {label}."
        for label, own in labels.items()
    ]
    if columns and is_ordered and models[1:]:
        notes.append(f"Ordered by {columns[0][0]}.")
    if any(row.ci_low is not None for row in rows):
        notes.append("In brackets, 95% intervals.")
    if any(row.best for row in rows):
        notes.append(f"{_BEST} Better than every other model in its column, by paired tests.")
    elif models[1:]:
        notes.append("No model is shown to be the best.")
    if any(_is_partial(row, cells) for _, cells in columns for row in cells.values()):
        notes.append(f"{_PARTIAL} Lacks some of the column's languages, so it does not compare.")
    for name, cells in columns if is_ordered else ():
        n = len({language for row in cells.values() for language in row.languages})
        if n < (n_all := len(report.languages(next(iter(cells.values())).task))):
            notes.append(f"{name} covers {n} of {n_all} languages.")
    for task, judge in dict.fromkeys((r.task, r.provider) for r in rows if r.judge_failed):
        notes.append(f"{task}: {failure(report, report.failed_judges(task, judge))}")
    notes += dict.fromkeys(row.note for row in rows if row.note)
    notes += [] if report.complete else ["The run is incomplete."]
    return Grid(title, models, columns, notes)


def _is_partial(row: SummaryRow, cells: dict[str, SummaryRow]) -> bool:
    return not all({*other.languages} <= {*row.languages} for other in cells.values())
