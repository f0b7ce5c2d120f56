"""Pairs, or outputs and their criteria, as a spreadsheet, in which every cell stays text."""

import io
import re
from pathlib import Path

from openpyxl import Workbook
from openpyxl.styles import Alignment, Font
from openpyxl.worksheet.datavalidation import DataValidation

from quorum.annotate.units import Unit
from quorum.core.errors import QuorumError
from quorum.io.csv_text import csv_text

_EXCEL_CELL_CHARS = 32_767
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_IF_FILLED = ("source_language", "context", "materials", "history", "reference")
_COLUMNS = (
    *("pair_id", "language", "source_language", "context", "materials", "history"),
    *("source", "reference", "a", "b", "winner"),
    *("output", "criterion", "ask", "choices", "choice", "annotator", "guide"),
)
_WIDTHS = {"pair_id": 16, "source_language": 16, "language": 14, "winner": 10, "annotator": 14}
_WIDTHS |= dict.fromkeys(("criterion", "choices", "choice"), 16)


def render_sheet(units: dict[str, Unit], path: Path) -> bytes:
    """`units` are by pair id. The path's ending picks the format."""
    render = {".csv": _as_csv, ".xlsx": _as_workbook}.get(path.suffix.casefold())
    if render is None:
        raise QuorumError(f"Cannot write a sheet named {path}. End its name in .csv or .xlsx.")
    return render(_sheet_rows(units))


def _sheet_rows(units: dict[str, Unit]) -> list[list[str]]:
    rows = []
    last_guide = ""
    for pair_id, unit in units.items():
        guide = _guide(unit)
        shared = (
            unit.item.shown_beside_source
            | {"materials": "\n\n".join(f"{k}:\n{v}" for k, v in unit.item.materials.items())}
            | {"pair_id": pair_id, "language": unit.item.variety, "source": unit.item.source}
            | {"reference": unit.reference or "", "annotator": "", "guide": ""}
        )
        first, *others = (shared | asked for asked in _questions(unit))
        rows += [first | {"guide": "" if guide == last_guide else guide}, *others]
        last_guide = guide
    header = [c for c in _COLUMNS if any(r.get(c) if c in _IF_FILLED else c in r for r in rows)]
    return [header, *([row.get(column, "") for column in header] for row in rows)]


def _questions(unit: Unit) -> list[dict[str, str]]:
    """A row for a pair, or for each criterion of one output."""
    if unit.is_pair:
        return [{"a": unit.texts[0], "b": unit.texts[1], "winner": ""}]
    return [
        {"output": unit.texts[0], "criterion": name, "ask": criterion.ask}
        | {"choices": "\n".join(criterion.choices), "choice": ""}
        for name, criterion in unit.criteria.items()
    ]


def _guide(unit: Unit) -> str:
    what = "winner, write a, b or tie" if unit.is_pair else "choice, write one of the choices"
    lines = [f"Under {what}. Work from the top, and skip no row."]
    if rubric := unit.rubric:
        lines += [rubric.instructions, *(f"{k}: {v}" for k, v in rubric.dimensions.items())]
    return "\n".join(line.strip() for line in lines if line)


def _as_csv(rows: list[list[str]]) -> bytes:
    # Excel reads UTF-8 only after a byte order mark.
    return csv_text(rows, "\r\n").encode("utf-8-sig")


def _as_workbook(rows: list[list[str]]) -> bytes:
    book = Workbook()
    sheet = book.active
    for number, row in enumerate(rows, 1):
        for column, text in enumerate(row, 1):
            if len(text) > _EXCEL_CELL_CHARS:
                raise QuorumError("A text is too long for Excel. Use `quorum labels serve`.")
            cell = sheet.cell(number, column, _NOT_IN_XML.sub("\ufffd", text))
            cell.data_type, cell.number_format = "s", "@"
            cell.alignment = Alignment(wrap_text=True, vertical="top")
    choices = DataValidation(type="list", formula1='"a,b,tie"')
    for cell in sheet[1]:
        cell.font = Font(bold=True)
        sheet.column_dimensions[cell.column_letter].width = _WIDTHS.get(cell.value, 50)
        if cell.value == "winner":
            choices.add(f"{cell.column_letter}2:{cell.column_letter}{len(rows)}")
            sheet.add_data_validation(choices)
    sheet.freeze_panes = "A2"
    data = io.BytesIO()
    book.save(data)
    return data.getvalue()
