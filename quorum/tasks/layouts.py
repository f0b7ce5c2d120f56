"""Long, wide and parallel tables, read into entries."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from quorum.config.dataset import DatasetConfig
from quorum.errors import QuorumError, suggestion
from quorum.languages import ENGLISH, EUROPEAN, Language
from quorum.tasks import cells, columns
from quorum.tasks.entries import Entry, Found, Output
from quorum.tasks.naming import language_in_cell
from quorum.tasks.tables import Row, Table, missing_column


@dataclass(frozen=True)
class Reading:
    """What is being loaded, and what for."""

    config: DatasetConfig
    kind: str
    languages: Sequence[Language] | None

    @property
    def mapped(self) -> dict[str, str]:
        return self.config.columns.model_dump(exclude_none=True)

    @property
    def only_language(self) -> Language | None:
        return self.languages[0] if self.languages and len(self.languages) == 1 else None

    def language_for(self, path: str, named: Language | None) -> Language:
        """The language of data that has no language column."""
        if named:
            return named
        if self.kind != "translation":
            return ENGLISH
        raise QuorumError(
            f"{path} does not say which language it is translated into. Add a language column "
            "or one language, such as language=german. If it holds prompts, add task=instruction."
        )


def read_entries(table: Table, reading: Reading, language: Language | None, found: Found) -> None:
    """Adds a table's entries to `found`. `language` stands in for a missing language column."""
    if {"system", "rater", "severity"} <= {column.lower() for column in table.columns}:
        table = columns.without_mqm_marks(table)
        found.may_be_incomplete = True
    parallel = columns.language_columns(table)
    if len(parallel) > 1 + (ENGLISH in parallel) or (parallel and reading.kind != "translation"):
        found.entries += _parallel(table, reading, parallel)
        return
    layout = _Layout(table, reading, parallel, language)
    found.notes += layout.notes()
    for row in table.rows:
        if row_language := layout.language(row):
            found.entries += layout.entries(row, row_language)
        else:
            found.notes.append(f"Rows in {row['language'].strip()!r} were left out.")


def _parallel(table: Table, reading: Reading, by_language: dict[Language, str]) -> Iterator[Entry]:
    """Translations of one source, or one prompt in several languages."""
    translating = reading.kind == "translation"
    if translating and not {"source", "english"} & {*table.columns}:
        raise _no_source(table)
    source = "source" if "source" in table.columns else "english"
    for number, row in enumerate(table.rows, 1):
        item_id = row.filled("item_id") if "item_id" in table.columns else str(number)
        rubric, checks = cells.own_rubric(row, Path(table.path).parent), cells.own_checks(row)
        for language, column in by_language.items():
            if not row[column].strip() or (translating and language == ENGLISH):
                continue
            entry = Entry(where=row.where, language=language, item_id=item_id)
            entry.rubric, entry.checks = rubric, checks
            if translating:
                entry.source, entry.reference = row[source], row[column]
            else:
                set_source(entry, _turns(row, column, reading.kind), reading.kind)
            yield entry


class _Layout:
    """A table with a row per item (wide), or per item and system (long)."""

    def __init__(
        self,
        table: Table,
        reading: Reading,
        parallel: dict[Language, str],
        language: Language | None,
    ) -> None:
        self.table, self.reading = table, reading
        self.output = columns.output_column(table)
        self.source = next((name for name in columns.SOURCES if name in table.columns), None)
        self.reference = "target" if self.output != "target" else None
        if "reference" in table.columns:
            self.reference = "reference"
        if parallel:
            [(language, self.reference)] = [pair for pair in parallel.items() if pair[0] != ENGLISH]
        # Answers may leave their source to a file of questions with the same ids.
        if not self.source and not (self.output and "item_id" in table.columns):
            raise _no_source(table)
        if "system" in table.columns and not self.output and reading.config.systems != ():
            fix = "Name it with dataset.columns.output=NAME, or generate with dataset.systems=[]."
            raise missing_column(table.path, "output", table.columns, fix)
        used = {*columns.ALIASES, self.reference} - ({"mt", "target"} - {self.reference})
        self.spare = [name for name in table.columns if name not in used and name != self.output]
        self.systems = (
            [] if self.output else columns.system_columns(table, self.spare, reading.config.systems)
        )
        if not self.output and not self.systems and "mt" in self.spare:
            self.output = "mt"
        has_column = "language" in table.columns
        self.fixed_language = None if has_column else reading.language_for(table.path, language)

    def notes(self) -> Iterator[str]:
        unused = [name for name in self.spare if name not in self.systems]
        if self.output or self.reading.config.systems is not None:
            return
        if self.systems:
            others = f", but not {', '.join(unused)}" if unused else ""
            yield (
                f"The columns {', '.join(self.systems)} were read as systems' outputs{others}. "
                "dataset.systems= chooses others."
            )
        elif unused and self.reading.config.name == "file" and self.source != "messages":
            yield (
                f"The columns {', '.join(unused)} of {Path(self.table.path).name} were not used. "
                "Name any that hold outputs in dataset.systems=."
            )

    def language(self, row: Row) -> Language | None:
        """None for a language that Quorum does not cover, if the user chose among the others."""
        if self.fixed_language:
            return self.fixed_language
        name = row.filled("language")
        if (language := language_in_cell(name)) or self.reading.languages:
            return language
        hint = suggestion(name, (known.name for known in (*EUROPEAN, ENGLISH)))
        raise row.error(f"unknown language {name!r}. {hint} To leave it out, set language=.")

    def entries(self, row: Row, language: Language) -> Iterator[Entry]:
        entry = Entry(
            where=row.where,
            language=language,
            item_id=row.filled("item_id") if "item_id" in self.table.columns else None,
            rubric=cells.own_rubric(row, Path(self.table.path).parent),
            checks=cells.own_checks(row),
        )
        if self.reference and row[self.reference].strip():
            entry.reference = row[self.reference]
        if self.source:
            set_source(entry, _turns(row, self.source, self.reading.kind), self.reading.kind)
        if self.output:
            entry.system = self._system(row)
            entry.output = self._output(row, self.output)
        if not self.systems:
            yield entry
        names = self.reading.config.systems or self.systems
        for name, column in zip(names, self.systems, strict=False):
            if column in row.cells:
                yield replace(entry, system=name, output=self._output(row, column))
        if self.systems and not any(column in row.cells for column in self.systems):
            yield entry

    def _system(self, row: Row) -> str:
        if "system" in self.table.columns:
            return row.filled("system")
        return Path(Path(self.table.path).name.removesuffix(".gz")).stem

    def _output(self, row: Row, column: str) -> Output:
        if column not in row.cells:
            raise row.error(f"{column} is missing. Write an empty text for an empty output.")
        if column == "messages":
            return tuple(cells.conversation(row, column)[1])
        if column == "choices" or (self.reading.kind == "dialogue" and row[column][:1] == "["):
            texts, replies = cells.conversation(row, column)
            return tuple(replies or texts)
        return row[column]


def _turns(row: Row, column: str, kind: str) -> list[str]:
    if column == "instruction" and row["input"].strip():
        return [f"{row['instruction']}\n\n{row['input']}"]
    is_list = row[column].lstrip().startswith(('["', '[{"', '[ "'))
    is_chat = is_list and '"role":' in row[column] and kind != "translation"
    if column in ("turns", "messages") or is_chat or (kind == "dialogue" and is_list):
        return cells.conversation(row, column)[0]
    return [row[column]] if row[column].strip() else []


def set_source(entry: Entry, turns: Sequence[str], kind: str) -> None:
    if kind == "dialogue":
        entry.turns = tuple(turns)
        entry.source = "\n\n".join(f"User: {turn}" for turn in turns)
    elif len(turns) > 1:
        raise QuorumError(f"{entry.where}: the item has {len(turns)} turns. Add task=dialogue.")
    else:
        entry.source = "".join(turns)


def _no_source(table: Table) -> QuorumError:
    fix = "Name the column of input texts with dataset.columns.source=NAME."
    return missing_column(table.path, "source", table.columns, fix)
