"""Rows as CSV, in which text stays text when a spreadsheet opens it."""

import csv
import io
from collections.abc import Iterable


def csv_text(rows: Iterable[Iterable[object]], line_end: str = "\n") -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator=line_end).writerows(map(_guarded, row) for row in rows)
    return text.getvalue()


def _guarded(cell: object) -> object:
    """A text that would be taken for a formula gets a quote before it."""
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if is_formula else cell
