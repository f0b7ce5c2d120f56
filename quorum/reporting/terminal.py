"""Blocks on a terminal. Text is never read as markup, and cannot move the cursor."""

from collections.abc import Iterable, Sequence
from contextlib import redirect_stdout
from io import StringIO

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from quorum.reporting.document import Block, Bullets, Code, Paragraph, Section, Table, Tone, shown
from quorum.reporting.escaping import plain

# Where output goes to a file or a pipe, no line is wrapped.
_UNBOUNDED = 1000
_GAP = 2
# What starts a line of each tone, and its style.
_TONES: dict[Tone, tuple[str, str]] = {
    "plain": ("", ""),
    "headline": ("", "bold"),
    "soft": ("", "dim"),
    "note": ("Note: ", "dim"),
    "alert": ("! ", "yellow"),
    "warning": ("Warning: ", "yellow"),
    "error": ("", "red"),
}


def show(blocks: Iterable[Block]) -> None:
    for block in shown(blocks):
        match block:
            case Section(title, inside, look):
                show([Paragraph(title if look == "headed" else "", "headline"), *inside])
            case Paragraph(text, tone):
                start, style = _TONES[tone]
                say(start + text, style)
            case Bullets(lines, tone, most=most):
                if most and len(lines) > most:
                    rest = f"The full report has {len(lines) - most + 1} more of these."
                    lines = [*lines[: most - 1], rest]
                show(Paragraph(line, tone) for line in lines)
            case Code(text, label):
                say(f"{label} {text}" if label else text)
            case Table():
                print_table(block)


def as_text(blocks: Iterable[Block]) -> str:
    with redirect_stdout(StringIO()) as text:
        show(blocks)
    return text.getvalue()


def say(line: str, style: str = "") -> None:
    # The terminal wraps the line itself, so a command or a path can be copied whole.
    Console().print(Text(plain(line), style), soft_wrap=True)


def print_table(table: Table) -> None:
    """If it is too wide, columns with one value in all rows become a line above it."""
    if not table.rows:
        return
    console, most = Console(), table.most
    width = console.width if console.is_terminal else _UNBOUNDED
    rows = [table.header, *table.rows[:most]]
    columns = [[plain(cell) for cell in column] for column in zip(*rows, strict=True)]
    say("")
    if moved := _columns_to_move(columns, width):
        say(" · ".join(f"{name}: {cell}" for name, cell, *_ in moved))
    columns = [column for column in columns if column not in moved]
    grid = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for column in columns:
        longest_word = max(map(cell_len, " ".join(column).split()), default=0)
        grid.add_column(Text(column[0]), min_width=longest_word)
    for row in list(zip(*columns, strict=True))[1:]:
        grid.add_row(*map(Text, row))
    Console(width=width).print(grid, crop=False)
    if most and len(table.rows) > most:
        say(f"and {len(table.rows) - most} more rows", "dim")
    say("")


def _columns_to_move(columns: Sequence[list[str]], width: int) -> list[list[str]]:
    """Empty if the table fits. In a single row all are constant, and the first third moves."""
    if sum(max(map(cell_len, column)) + _GAP for column in columns) - _GAP <= width:
        return []
    alike = [column for column in columns if len(set(column[1:])) == 1]
    return alike if len(alike) < len(columns) else alike[: len(alike) // 3]
