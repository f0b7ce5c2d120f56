"""Blind sheets for people who label offline, and the separate keys that read them back."""

from itertools import dropwhile, islice
from pathlib import Path

from pydantic import BaseModel, ValidationError

from quorum.analysis.votes import parse_winner
from quorum.annotate.assignment import draw
from quorum.annotate.grades import choice_in, grade_label
from quorum.annotate.label_rows import Imported, ImportOptions
from quorum.annotate.sheets import render_sheet
from quorum.annotate.units import Unit, unit_at
from quorum.core.errors import QuorumError
from quorum.core.grouping import grouped
from quorum.io.files import writing
from quorum.io.tables import Row, Table, missing_column
from quorum.records.labels import Label
from quorum.replay.labels import match_labels
from quorum.tables.run import RunTables, StratumTables

# With more rows skipped before the last vote, people chose what to label.
MOST_SKIPPED = 0.1


class KeyEntry(BaseModel):
    task: str
    language: str
    item_id: str
    system_a: str
    # None for an output that is graded by itself.
    system_b: str | None
    subject: str


class PacketKey(BaseModel):
    run_id: str
    # By pair id, in the order drawn.
    pairs: dict[str, KeyEntry]


def default_key_path(sheet: Path) -> Path:
    return sheet.with_suffix(".key.json")


def draw_packet(strata: list[StratumTables], labels: list[Label], size: int) -> list[Unit]:
    """The next `size` units of each stratum that nobody has labelled as a random draw."""
    units: list[Unit] = []
    for stratum in strata:
        human = match_labels(stratum, labels)
        fresh = (u for u in draw(stratum) if (u.is_pair or u.criteria) and not u.drawn_for(human))
        units += [unit.with_random_sides("packet") for unit in islice(fresh, size)]
    if not units:
        raise QuorumError(
            "There is no pair left to label: a packet needs two models whose outputs differ, "
            "on items without a label."
        )
    return units


def write_packet(units: list[Unit], run_id: str, sheet: Path, key: Path) -> None:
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
            system_b=unit.systems[1] if unit.is_pair else None,
            subject=unit.subject,
        )
        for pair_id, unit in by_id.items()
    }
    content = render_sheet(by_id, sheet)
    listing = PacketKey(run_id=run_id, pairs=entries).model_dump_json(indent=1)
    try:
        with writing(key, "--out or --key"):
            key.write_text(listing, "utf-8")
        with writing(sheet):
            sheet.write_bytes(content)
    except QuorumError:
        # Half a packet would stand in the way of the next try.
        for path in filter(Path.is_file, (key, sheet)):
            path.unlink()
        raise


def read_key(path: Path) -> PacketKey:
    try:
        return PacketKey.model_validate_json(path.read_bytes())
    except (OSError, ValidationError):
        raise QuorumError(
            f"{path} is not a packet's key. Give the file that `quorum labels packet` wrote "
            "beside the sheet as --key."
        ) from None


def labels_from_packet(
    table: Table, key: PacketKey, view: RunTables, options: ImportOptions
) -> Imported:
    asked = ("winner" if entry.system_b else "choice" for entry in key.pairs.values())
    for name in dict.fromkeys(("pair_id", *asked)):
        if name not in table.columns:
            raise missing_column(table.path, name, table.columns, "Keep the packet's columns.")
    for row in table.rows:
        if (pair_id := _pair_id(row)) not in key.pairs:
            raise row.error(f"{pair_id!r} is not in the key. Give this packet's own key as --key.")
    units = _units_of(key, view)
    filled = {_pair_id(row) for row in table.rows if _answer(row, units[_pair_id(row)])}
    if not filled:
        fix = "a, b or tie under winner" if "winner" in table.columns else "a choice in each row"
        raise QuorumError(f"{table.path} has no votes. Write {fix}.")

    # People often sign only one row of a sheet.
    signed = {name for row in table.rows if (name := row["annotator"].strip())}
    annotator = min(signed) if len(signed) == 1 else options.annotator
    random = options.random_sample or _filled_in_order(key, filled)
    imported = Imported(view.plan.run_id, ImportOptions(annotator, random_sample=random))
    for row in table.rows:
        unit, author = units[_pair_id(row)], imported.author(row)
        if not (answer := _answer(row, unit)):
            imported.skipped["no vote" if unit.is_pair else "no choice"] += 1
        elif unit.is_pair:
            imported.labels.append(unit.label(author, winner=answer))
        else:
            imported.labels.append(grade_label(unit, choice_in(row, unit), author))
    if not random:
        imported.notes.append(
            f"More than {MOST_SKIPPED:.0%} of the rows were skipped, so the votes are no random "
            "sample: they calibrate judges, but correct no win rate. Fill in the gaps."
        )
    return imported


def _pair_id(row: Row) -> str:
    return row.filled("pair_id").casefold()


def _answer(row: Row, unit: Unit) -> str | None:
    return parse_winner(row) if unit.is_pair else row["choice"].strip()


def _filled_in_order(key: PacketKey, filled: set[str]) -> bool:
    """Stopping early is harmless, since the rows are in random order; skipping is not."""
    strata = grouped(key.pairs, lambda one: (key.pairs[one].task, key.pairs[one].language))
    seen: list[str] = []
    for pair_ids in strata.values():
        seen += dropwhile(lambda pair_id: pair_id not in filled, reversed(pair_ids))
    return len(seen) - len(filled) <= MOST_SKIPPED * len(seen)


def _units_of(key: PacketKey, view: RunTables) -> dict[str, Unit]:
    places = {
        (*stratum.key, item.item_id): (stratum, position)
        for stratum in view.strata
        for position, item in enumerate(stratum.items)
    }
    units = {}
    for pair_id, entry in key.pairs.items():
        place = places.get((entry.task, entry.language, entry.item_id))
        systems = [name for name in (entry.system_a, entry.system_b) if name is not None]
        unit = unit_at(*place, systems) if place else None
        if unit is None or unit.subject != entry.subject:
            raise QuorumError(
                f"The packet shows texts of the run {key.run_id}, which {view.plan.run_id} does "
                f"not have. Import it with --run-id {key.run_id}."
            )
        units[pair_id] = unit
    return units
