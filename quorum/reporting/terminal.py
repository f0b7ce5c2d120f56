"""The few lines that end a run. Text is never read as markup, and cannot move the cursor."""

from collections.abc import Iterable, Iterator, Sequence

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from quorum.reporting import assurance, result_tables, tables
from quorum.reporting.answer import findings, headline, to_settle
from quorum.reporting.escaping import plain
from quorum.reporting.formats import listed
from quorum.reporting.report import Report

_MOST_ROWS = 12
_MOST_LINES = 6
# Where output goes to a file or a pipe, no line is wrapped.
_UNBOUNDED = 1000
_GAP = 2


def print_summary(report: Report, page: str | None = None) -> None:
    """`page` is where the reader finds the full report."""
    say("")
    say(headline(report), "bold")
    print_table(result_tables.summary(report), _MOST_ROWS)
    for line in _at_most(_explanations(report), _MOST_LINES):
        say(line)
    for line in _at_most(assurance.trust(report), _MOST_LINES):
        say(line, "dim")
    say(" ".join(assurance.spending(report)), "dim")
    for line in _at_most(report.notes, _MOST_LINES):
        say(f"Note: {line}", "dim")
    for line in _at_most(report.warnings, _MOST_LINES):
        say(f"Warning: {line}", "yellow")
    if not report.complete:
        say("This run is incomplete.", "bold red")
        for line in _at_most(report.problems, _MOST_LINES):
            say(line, "red")
    if report.resume:
        say(f"To resume: {report.resume}")
    if page:
        say(f"Full report: {page}")


def say(line: str, style: str = "") -> None:
    # The terminal wraps the line itself, so a command or a path can be copied whole.
    Console().print(Text(plain(line), style), soft_wrap=True)


def print_table(table: tables.Table, most: int | None = None) -> None:
    """Where it is too wide, a column that says one thing moves above it. No name is broken."""
    if not table.rows:
        return
    console = Console()
    width = console.width if console.is_terminal else _UNBOUNDED
    rows = [table.header, *table.rows[:most]]
    columns = [[plain(cell) for cell in column] for column in zip(*rows, strict=True)]
    say("")
    if moved := _columns_to_move(columns, width):
        say(" · ".join(f"{name}: {cell}" for name, cell, *_ in moved))
    columns = [column for column in columns if column not in moved]
    shown = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for column in columns:
        longest_word = max(map(cell_len, " ".join(column).split()), default=0)
        shown.add_column(Text(column[0]), min_width=longest_word)
    for row in list(zip(*columns, strict=True))[1:]:
        shown.add_row(*map(Text, row))
    Console(width=width).print(shown, crop=False)
    if most and len(table.rows) > most:
        say(f"and {len(table.rows) - most} more rows", "dim")
    say("")


def _columns_to_move(columns: Sequence[list[str]], width: int) -> list[list[str]]:
    """None if the table fits. Of a single row, only the names that lead it."""
    if sum(max(map(cell_len, column)) + _GAP for column in columns) - _GAP <= width:
        return []
    alike = [column for column in columns if len(set(column[1:])) == 1]
    return alike if len(alike) < len(columns) else alike[: len(alike) // 3]


def _explanations(report: Report) -> Iterator[str]:
    rows = [finding.row for finding in findings(report)]
    if len(rows) == 1:
        yield from filter(None, [to_settle(rows[0])])
    elif wanting := [row for row in rows if row.more_items_needed]:
        each = " per language" if wanting[0].n_languages > 1 else ""
        needs = (f"{r.more_items_needed:,} for {r.model} against {r.anchor_model}" for r in wanting)
        yield f"More items{each} would settle it, if the rates hold: about {listed(needs)}."
    yield from assurance.certainty(report)


def _at_most(lines: Iterable[str], most: int) -> Sequence[str]:
    kept = list(lines)
    if len(kept) <= most:
        return kept
    return [*kept[: most - 1], f"The full report has {len(kept) - most + 1} more of these."]
