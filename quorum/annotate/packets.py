"""Blind sheets for people who label offline, and the separate keys that read them back."""

import csv
import io
from itertools import islice
from pathlib import Path

from openpyxl import Workbook
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
from openpyxl.styles import Alignment, Font
from openpyxl.worksheet.datavalidation import DataValidation
from pydantic import BaseModel, ValidationError

from quorum.annotate.importing import Imported, ImportOptions, annotator_of, parse_winner
from quorum.annotate.units import Unit, draw, unit_at
from quorum.calibration.human import match_labels
from quorum.errors import QuorumError
from quorum.records.labels import Label
from quorum.sampling.view import RunView, StratumView
from quorum.tasks.tables import Table, missing_column

# With more rows skipped before the last vote, people chose what to label.
MOST_SKIPPED = 0.1
_EXCEL_CELL_CHARS = 32_767
_WIDTHS = {"pair_id": 16, "language": 14, "winner": 10, "annotator": 14}


class KeyEntry(BaseModel):
    task: str
    language: str
    item_id: str
    system_a: str
    system_b: str
    subject: str


class PacketKey(BaseModel):
    run_id: str
    # By pair id, in the order drawn.
    pairs: dict[str, KeyEntry]


def default_key_path(sheet: Path) -> Path:
    return sheet.with_suffix(".key.json")


def draw_packet(strata: list[StratumView], labels: list[Label], size: int) -> list[Unit]:
    """The next `size` pairs of each stratum that nobody has labelled as a random draw."""
    units: list[Unit] = []
    for stratum in strata:
        human = match_labels(stratum, labels)
        fresh = (u for u in draw(stratum) if len(u.texts) == 2 and not u.drawn_for(human))
        units += [unit.with_random_sides("packet") for unit in islice(fresh, size)]
    if not units:
        raise QuorumError(
            "There is no pair left to label: a packet needs two models whose outputs differ, "
            "on items without a label."
        )
    return units


def write_packet(units: list[Unit], run_id: str, sheet: Path, key: Path) -> None:
    if sheet.suffix.casefold() not in (".csv", ".xlsx"):
        raise QuorumError(f"Cannot write a sheet named {sheet}. End its name in .csv or .xlsx.")
    for path in (sheet, key):
        if path.exists() or sheet == key:
            raise QuorumError(f"{path} exists, and may hold someone's work. Choose another name.")
    # The letter keeps spreadsheets from reading an id as a number.
    by_id = {f"p{unit.handle(run_id)[:12]}": unit for unit in units}
    entries = {
        pair_id: KeyEntry(
            task=unit.stratum.task,
            language=unit.stratum.language,
            item_id=unit.item.item_id,
            system_a=unit.systems[0],
            system_b=unit.systems[1],
            subject=unit.subject,
        )
        for pair_id, unit in by_id.items()
    }
    rows = _sheet_rows(by_id)
    files = {
        key: PacketKey(run_id=run_id, pairs=entries).model_dump_json(indent=1).encode(),
        sheet: _as_csv(rows) if sheet.suffix.casefold() == ".csv" else _as_workbook(rows),
    }
    for path, data in files.items():
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)
        except OSError as error:
            raise QuorumError(f"Cannot write {path}: {error.strerror}. Choose another.") from None


def _sheet_rows(units: dict[str, Unit]) -> list[list[str]]:
    rows = [
        ["pair_id", "language", "source", "reference", "a", "b", "winner", "annotator", "guide"]
    ]
    last_guide = ""
    for pair_id, unit in units.items():
        guide = _guide(unit)
        shown = [unit.item.variety, unit.item.source, unit.reference or "", *unit.texts]
        rows.append([pair_id, *shown, "", "", "" if guide == last_guide else guide])
        last_guide = guide
    if any(unit.reference for unit in units.values()):
        return rows
    return [row[:3] + row[4:] for row in rows]


def _guide(unit: Unit) -> str:
    lines = ["Under winner, write a, b or tie. Work from the top, and skip no row."]
    if rubric := unit.rubric:
        lines += [rubric.instructions, *(f"{k}: {v}" for k, v in rubric.dimensions.items())]
    return "\n".join(line.strip() for line in lines if line)


def _as_csv(rows: list[list[str]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(
        [f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell for cell in row]
        for row in rows
    )
    # Excel reads UTF-8 only after a byte order mark.
    return text.getvalue().encode("utf-8-sig")


def _as_workbook(rows: list[list[str]]) -> bytes:
    book = Workbook()
    sheet = book.active
    for number, row in enumerate(rows, 1):
        for column, text in enumerate(row, 1):
            if len(text) > _EXCEL_CELL_CHARS:
                raise QuorumError("A text is too long for Excel. Use `quorum labels serve`.")
            cell = sheet.cell(number, column, ILLEGAL_CHARACTERS_RE.sub("\ufffd", text))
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


def read_key(path: Path) -> PacketKey:
    try:
        return PacketKey.model_validate_json(path.read_bytes())
    except (OSError, ValidationError):
        raise QuorumError(
            f"{path} is not a packet's key. Give the file that `quorum labels packet` wrote "
            "beside the sheet as --key."
        ) from None


def labels_from_packet(
    table: Table, key: PacketKey, view: RunView, options: ImportOptions
) -> Imported:
    for name in ("pair_id", "winner"):
        if name not in table.columns:
            raise missing_column(table.path, name, table.columns, "Keep the packet's columns.")
    imported = Imported()
    votes: dict[tuple[str, str], str] = {}
    # People often sign only one row of a sheet.
    signed = {name for row in table.rows if (name := row["annotator"].strip())}
    for row in table.rows:
        pair_id = row.filled("pair_id").casefold()
        if pair_id not in key.pairs:
            raise row.error(f"{pair_id!r} is not in the key. Give this packet's own key as --key.")
        if winner := parse_winner(row):
            votes[pair_id, min(signed) if len(signed) == 1 else annotator_of(row, options)] = winner
        else:
            imported.skipped["no vote"] += 1
    if not votes:
        raise QuorumError(f"{table.path} has no votes. Write a, b or tie under winner.")

    random = options.random_sample or _filled_in_order(key, {pair_id for pair_id, _ in votes})
    if not random:
        imported.notes.append(
            f"More than {MOST_SKIPPED:.0%} of the rows were skipped, so the votes are no random "
            "sample: they calibrate judges, but correct no win rate. Fill in the gaps."
        )
    units = _units_of(key, view)
    imported.labels = [
        units[pair_id].label(view.plan.run_id, annotator, random=random, winner=winner)
        for (pair_id, annotator), winner in votes.items()
    ]
    return imported


def _filled_in_order(key: PacketKey, filled: set[str]) -> bool:
    """Stopping early is harmless, since the rows are in random order; skipping is not."""
    marks: dict[tuple[str, str], str] = {}
    for pair_id, entry in key.pairs.items():
        where = entry.task, entry.language
        marks[where] = marks.get(where, "") + ("x" if pair_id in filled else " ")
    seen = "".join(row.rstrip() for row in marks.values())
    return seen.count(" ") <= MOST_SKIPPED * len(seen)


def _units_of(key: PacketKey, view: RunView) -> dict[str, Unit]:
    places = {
        (stratum.config.task, stratum.config.language, item.item_id): (stratum, position)
        for stratum in view.strata
        for position, item in enumerate(stratum.items)
    }
    units = {}
    for pair_id, entry in key.pairs.items():
        place = places.get((entry.task, entry.language, entry.item_id))
        unit = unit_at(*place, (entry.system_a, entry.system_b)) if place else None
        if unit is None or unit.subject != entry.subject:
            raise QuorumError(
                f"The packet shows texts of the run {key.run_id}, which {view.plan.run_id} does "
                f"not have. Import it with --run-id {key.run_id}."
            )
        units[pair_id] = unit
    return units
