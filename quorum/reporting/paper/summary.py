"""The summary table in three formats."""

from collections.abc import Iterator
from itertools import product

from quorum.analysis.report import Report
from quorum.analysis.rows import ALL, SummaryRow
from quorum.config.judge import PEOPLE
from quorum.core.wording import measured
from quorum.io.csv_text import csv_text
from quorum.reporting import escaping
from quorum.reporting.document import Code, Section
from quorum.reporting.markdown import render_markdown
from quorum.reporting.paper import latex
from quorum.reporting.summary_tables import Grid, as_blocks, grids, task_heading

# What fits on a page, with widths in letters. A larger table goes on in another.
_PAGE_ROWS, _PAGE_WIDTH, _CELL_WIDTH, _GAP = 25, 80, 12, 3


def as_markdown(report: Report) -> str:
    sections = [Section(grid.title, as_blocks(grid)) for grid in grids(report)]
    return render_markdown([*sections, *map(Code, _signatures(report))], level=2)


def as_latex(report: Report) -> str:
    tables = (table for grid in grids(report) for table in _latex_tables(grid))
    return latex.file(tables, _signatures(report))


def _latex_tables(grid: Grid) -> Iterator[str]:
    rows = grid.rows(_latex_cell)
    pages = product(_side_by_side(grid), range(0, len(rows), _PAGE_ROWS))
    for index, (some, first) in enumerate(pages):
        headings = [heading for heading, _ in grid.columns[some]]
        # The braces keep a name in square brackets from the command before it.
        body = [
            [f"{{{escaping.latex(model)}}}", *cells[some]]
            for model, *cells in rows[first : first + _PAGE_ROWS]
        ]
        caption = " ".join([f"{grid.title}{', continued' if index else ''}.", *grid.notes])
        alignment = "l" + "c" * len(headings)
        yield latex.table(["Model", *headings], [body], alignment, caption, is_wide=True)


def _latex_cell(row: SummaryRow, marks: str) -> str:
    """The interval stands under its figure."""
    text, _, ends = latex.figure(measured(row, row.score, row.ci_low, row.ci_high)).partition(" ")
    text = (rf"\textbf{{{text}}}" if row.best else text) + marks
    if row.ci_low is None:
        return text
    return rf"\begin{{tabular}}[t]{{@{{}}c@{{}}}}{text}\\[-3pt]\tiny{ends}\end{{tabular}}"


def _side_by_side(grid: Grid) -> Iterator[slice]:
    """The columns that fit across a page together."""
    room = _PAGE_WIDTH - max(map(len, grid.models))
    start, used = 0, 0
    for index, (heading, _) in enumerate(grid.columns):
        width = max(len(heading), _CELL_WIDTH) + _GAP
        if used and used + width > room:
            yield slice(start, index)
            start, used = index, 0
        used += width
    yield slice(start, None)


def as_csv(report: Report) -> str:
    """Unrounded. After the tasks' columns come each one's interval, and what it rests on."""
    whole = [row for row in report.summary if row.language == ALL and not row.column]
    table: dict[str, dict[str, object]] = {r.model: {"model": r.model} for r in whole}
    header = dict.fromkeys(["model", *map(task_heading, whole)])
    for row in whole:
        fields = {"": row.score} | _details(row)
        cells = {f"{task_heading(row)} {end}".strip(): value for end, value in fields.items()}
        table[row.model] |= cells
        header |= dict.fromkeys(cells)
    return csv_text([header, *(map(cells.get, header) for cells in table.values())])


def parts_as_csv(report: Report) -> str:
    """A row for each figure by language or by slice."""
    place = ["task", "language", "column", "value", "model", "score"]
    parts = (row for row in report.summary if row.language != ALL or row.column)
    rows = [{name: getattr(row, name) for name in place} | _details(row) for row in parts]
    return csv_text([rows[0] if rows else place, *(row.values() for row in rows)])


def _details(row: SummaryRow) -> dict[str, object]:
    figures = {"low": row.ci_low, "high": row.ci_high, "n": row.n, "best": row.best}
    return figures | {"languages": len(row.languages), "measure": row.label, "tier": _tier(row)}


def _tier(row: SummaryRow) -> str:
    if row.provider == PEOPLE:
        return "people"
    return "judge failed" if row.judge_failed else str(row.tier or "")


def _signatures(report: Report) -> list[str]:
    rows = (row for row in report.summary if not row.column)
    return list(
        dict.fromkeys(
            f"{row.task}|{row.label}|{row.signature}" + f"|tier:{_tier(row)}" * bool(row.tier)
            for row in rows
        )
    )
