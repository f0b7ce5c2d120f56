"""Read tables into entries.

A long table has a row for each item and system. A wide one has a row for each item and a column
for each system, and a parallel one a column for each language.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from quorum.core.errors import QuorumError, suggestion
from quorum.core.languages import ENGLISH, EUROPEAN, Direction, Language, locale_in, parse_direction
from quorum.datasets import cells, columns, doubts, rubrics
from quorum.datasets.entries import Entry, Output
from quorum.datasets.layouts import TABLE_LAYOUTS
from quorum.datasets.loader import Loader
from quorum.io.files import file_name, file_stem
from quorum.io.tables import NO_VALUE, Row, Table, fold

_LIST = re.compile(r'\s*\[[\s{]*"')
_NO_ERROR = (*NO_VALUE, "false", "no", "0", "0.0", "[]", "{}")


def add_rows(
    loader: Loader, rows: Iterable[Mapping[str, object]], name: str, guess: Direction | None = None
) -> None:
    """Reads rows that are in memory. `name` stands for the file's in messages."""
    add_table(loader, loader.as_table(rows, name), loader.with_guess(guess, is_final=False))


def add_table(loader: Loader, table: Table, direction: Direction | None = None) -> str | None:
    """Adds the table's entries to the loader. `direction` stands in for what it does not say.

    Returns the file's name for its column of references, if it has just one.
    """
    for layout in TABLE_LAYOUTS:
        if layout.matches(table):
            table = layout.reshape(table, loader)
    if not table.rows:
        return None
    by_language = _language_columns(table, loader)
    origin, *more_origins = loader.sources
    targets = [language for language in by_language if language != origin]
    source = reference = None
    # With one target, further columns may be systems, so the table is read as a wide one.
    if loader.traits.translates and len(targets) == 1 and not more_origins:
        source = None if origin == ENGLISH else _source_column(table, by_language, origin)
        reference = by_language[targets[0]]
        if "source" not in table.columns or not direction or direction.target != targets[0]:
            direction = Direction(origin, targets[0])
    elif by_language:
        loader.entries += _parallel(table, loader, by_language)
        spare = columns.spare_columns(table, ("source", *by_language.values()), loader.inputs)
        loader.unread += doubts.unread_outputs(table, spare, min(by_language.values()), ())
        return None
    roles = columns.find_roles(table, loader.config, source, reference, loader.inputs)
    _check_reading(table, roles, loader)
    for row, found in _with_directions(table, roles, direction, loader):
        loader.entries += _entries(table, row, roles, found, loader)
    return table.headings[roles.references[0]] if len(roles.references) == 1 else None


def _language_columns(table: Table, loader: Loader) -> dict[Language, str]:
    targets = [direction.target for direction in loader.asked.values()]
    found = columns.language_columns(table, targets and [*targets, *loader.sources])
    if rare := [f"{found[one]} ({one.name})" for one in found if one not in (ENGLISH, *EUROPEAN)]:
        loader.notes.append(f"Columns read as languages: {', '.join(rare)}.")
    return found


def _check_reading(table: Table, roles: columns.Roles, loader: Loader) -> None:
    """Refuses what looks misread, and notes what was guessed."""
    for error in doubts.misreadings(table, roles, loader.config):
        loader.refuse(error)
    if roles.source and not (roles.output or roles.systems):
        loader.unread += doubts.unread_outputs(table, roles.unused, roles.source, roles.references)
    if loader.config.systems is not None or "system" in table.columns:
        return
    if roles.systems:
        loader.notes.append(f"Columns read as systems' outputs: {', '.join(roles.systems)}.")
    if unused := [table.headings[column] for column in roles.unused]:
        loader.notes.append(
            f"Columns of {file_name(table.path)} kept as metadata: {', '.join(unused)}. "
            "dataset.systems= names the columns that hold outputs."
        )


def _with_directions(
    table: Table, roles: columns.Roles, default: Direction | None, loader: Loader
) -> Iterator[tuple[Row, Direction]]:
    """The source language is that of its own column, or else of a pair, or of the default."""
    if not (has_languages := "language" in table.columns):
        texts = [row[roles.source] for row in table.rows] if roles.source else []
        default = loader.direction_or_english(table.path, default, texts)
    is_pair = fold(table.headings.get("language", "")) in map(fold, columns.PAIR_COLUMNS)
    for row in _answered(table, roles, loader):
        found = _direction_in(row, "language", loader, is_pair) if has_languages else default
        if not found:
            continue
        if not row["source_language"].strip():
            source = default.source if default and default.target == found.target else None
            yield row, Direction(found.source or source, found.target)
        elif stated := _direction_in(row, "source_language", loader):
            if has_languages and found.source not in (None, stated.target):
                pair = row["language"]
                raise row.error(f"source_language contradicts the pair {pair}. Fix either.")
            yield row, Direction(stated.target, found.target)


def _answered(table: Table, roles: columns.Roles, loader: Loader) -> list[Row]:
    """Without the rows that have an error in place of an output: a failed call is no answer."""
    error = next(iter(columns.error_columns(table)), None)
    if not error or not roles.output:
        return table.rows
    rows = [
        row
        for row in table.rows
        if row[roles.output].strip() or row[error].strip().casefold() in _NO_ERROR
    ]
    if failed := len(table.rows) - len(rows):
        name = file_name(table.path)
        if systems := {row["system"] for row in table.rows} - {row["system"] for row in rows}:
            raise QuorumError(
                f"{table.path}: every row of {min(systems) or name} has an error and no output. "
                "Run it again, or remove it."
            )
        loader.skip_incomplete = True
        loader.note_left_out(f"Rows of {name} with an error and no output", failed)
    return rows


def _parallel(table: Table, loader: Loader, by_language: dict[Language, str]) -> Iterator[Entry]:
    """Translations between any two of the columns, or one prompt in several languages."""
    metadata = columns.metadata_columns(table, ("source", *by_language.values()))
    translating = loader.traits.translates
    offered = {Direction(None, language): column for language, column in by_language.items()}
    if translating:
        offered = {
            Direction(origin, target): source
            for origin in loader.sources
            if (source := _source_column(table, by_language, origin))
            for target in by_language
            if target != origin
        }
        if not offered:
            raise QuorumError(
                f"{table.path} has no column of sources in {loader.sources[0].name}; "
                f"it has {', '.join(language.name for language in by_language)}. "
                "Choose one with source_language=, or use dataset.columns.source=NAME."
            )
    for direction in loader.choose(offered):
        source, target = offered[direction], by_language[direction.target]
        for number, row in enumerate(table.rows, 1):
            # A row without its English or only source is a mistake, which the join reports.
            if row[target].strip() and (row[source].strip() or source in ("source", "english")):
                entry = _entry(table, row, direction, metadata)
                entry.item_id = entry.item_id or str(number)
                entry.locale = locale_in(table.headings[target], direction.target)
                entry.references = (row[target],) if translating else ()
                _set_source(entry, row, source, loader)
                yield entry


def _source_column(table: Table, by_language: dict[Language, str], origin: Language) -> str | None:
    is_own = origin == ENGLISH or origin not in by_language
    return "source" if is_own and "source" in table.columns else by_language.get(origin)


def _direction_in(row: Row, column: str, loader: Loader, is_pair: bool = False) -> Direction | None:
    """An unknown language is refused. If the run names its languages, it gives None instead."""
    text = row.filled(column)
    if direction := parse_direction(text, is_pair=is_pair):
        return direction
    if not loader.directions:
        hint = suggestion(text, (known.name for known in (*EUROPEAN, ENGLISH)))
        raise row.error(f"unknown language {text[:40]!r}. {hint} To leave it out, set language=.")
    loader.notes.append(f"Rows in {text!r} were left out.")
    return None


def _entry(table: Table, row: Row, direction: Direction, metadata: Mapping[str, str]) -> Entry:
    """What a row of any table says about its item, apart from the texts."""
    return Entry(
        where=row.where,
        language=direction.target,
        source_language=direction.source,
        item_id=row.filled("item_id") if "item_id" in table.columns else None,
        rubric=rubrics.own_rubric(row, table.path),
        checks=rubrics.own_checks(row),
        doc_id=None if (doc_id := row["doc_id"].strip()).casefold() in NO_VALUE else doc_id,
        locale=locale_in(row["language"], direction.target),
        metadata=cells.metadata(row, metadata),
    )


def _entries(
    table: Table, row: Row, roles: columns.Roles, direction: Direction, loader: Loader
) -> list[Entry]:
    """One for a row of a long table, and one for each system in a row of a wide one."""
    entry = _entry(table, row, direction, roles.metadata)
    entry.references = cells.references(row, roles.references, loader.traits)
    if roles.references and not entry.locale:
        entry.locale = locale_in(table.headings[roles.references[0]], direction.target)
    if roles.output:
        entry.system = row.filled("system") if "system" in table.columns else file_stem(table.path)
        entry.output = _output(row, roles.output, loader)
    entries = [
        replace(entry, system=system, output=_output(row, column, loader))
        for system, column in roles.systems.items()
        if column in row.cells
    ] or [entry]
    if roles.source:
        for each in entries:
            _set_source(each, row, roles.source, loader)
    return entries


def _set_source(entry: Entry, row: Row, column: str, loader: Loader) -> None:
    """Replies among a chat's turns are history, unless the row's output answers every turn."""
    kind, cell = loader.traits, row[column]
    may_be_chat = kind.has_turns or ('"role":' in cell and not kind.translates)
    if column == "instruction" and row["input"].strip():
        turns = [f"{cell}\n\n{row['input']}"]
    elif column in ("turns", "messages") or (may_be_chat and _LIST.match(cell)):
        chat = loader.conversation(row, column)
        turns = chat.turns
        if not (isinstance(entry.output, tuple) and len(entry.output) >= len(turns)):
            if chat.ends_with_step:
                raise row.error(
                    f"{column} ends with a step with a tool, which no model or judge would be "
                    "shown. Put its result in the user's last message."
                )
            history, turns = chat.split()
            entry.history = tuple(history)
            if entry.system is None and len(chat.replies) > len(history) // 2:
                loader.notes.append(
                    "Where a conversation ends with the assistant's reply, the models answer in "
                    "its place. To compare them with it, give it as the `reference`."
                )
    else:
        turns = [cells.plain_text(row, column, "source", kind)] if cell.strip() else []
    entry.set_source(turns, kind)


def _output(row: Row, column: str, loader: Loader) -> Output:
    if column not in row.cells:
        raise row.error(f"{column} is missing. Write an empty text for an empty output.")
    if column == "messages":
        return tuple(loader.conversation(row, column).replies)
    if column == "choices" or (loader.traits.has_turns and _LIST.match(row[column])):
        # Texts without a role count as the user's, and here they are the replies.
        chat = loader.conversation(row, column)
        return tuple(chat.replies or chat.turns)
    return cells.answer(row, column, loader.traits)
