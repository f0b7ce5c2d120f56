"""Making a table from rows and a function for each column."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

from quorum.core.languages import direction_label
from quorum.core.wording import UNKNOWN
from quorum.reporting.document import Table

T = TypeVar("T")
Columns = dict[str, Callable[[T], object]]


def table(rows: Iterable[T], columns: Columns[T]) -> Table:
    """A column with nothing to say in any row is left out."""
    rows = list(rows)
    cells = {name: [_text(cell(row)) for row in rows] for name, cell in columns.items()}
    kept = {name: column for name, column in cells.items() if set(column) - {"", UNKNOWN}}
    return Table(list(kept), [list(row) for row in zip(*kept.values(), strict=True)])


def _text(value: object) -> str:
    return f"{value:,}" if isinstance(value, int) else "" if value is None else str(value)


def place_columns(rows: Sequence[Any]) -> Columns[Any]:
    """The task and the language, where the rows differ in them."""
    columns: Columns[Any] = {
        "Task": lambda r: r.task,
        "Language": lambda r: direction_label(r.language),
    }
    return {name: cell for name, cell in columns.items() if len(set(map(cell, rows))) > 1}
