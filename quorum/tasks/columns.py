"""What each column of a data table is for."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import fmean

from quorum.errors import unknown
from quorum.languages import ENGLISH, Language
from quorum.tasks.naming import language_named
from quorum.tasks.tables import Row, Table, fold

# Each column that data tables may have, and its other usual names.
ALIASES: Mapping[str, Sequence[str]] = {
    "item_id": ("id", "uid", "question_id", "global_seg_id", "seg_id", "segment_id", "case_id"),
    "language": ("lang", "target_language", "target_lang", "tgt_lang", "locale", "lp", "lang_pair"),
    "source": ("src", "source_text", "prompt", "question"),
    "reference": ("ref", "reference_text", "reference_translation"),
    "system": ("model", "generator", "model_id", "model_name", "system_name"),
    "output": ("hypothesis", "hyp", "response", "completion", "prediction", "model_output"),
    "turns": (),
    "rubric": (),
    "checks": (),
    "messages": ("conversation", "conversations"),
    "choices": (),
    "instruction": (),
    "input": (),
    "english": ("en", "eng", "eng_Latn", "en-US", "en-GB"),
    # A system's output if the table has a `system` column, and otherwise the reference.
    "target": ("tgt", "target_text", "translation", "answer"),
    # Machine translation, unless the table is a parallel one with Maltese.
    "mt": (),
}
SOURCES = ("source", "turns", "messages", "instruction", "input", "english")

_METADATA = re.compile(
    r"(notes?|comments?|remarks?|context|description|title|topic|domain|categor(y|ies)|cluster"
    r"|subset|split|dataset|doc|document|url|tags?|author|rater|annotator|date|time|reason"
    r"|rationale|explanation|metadata|systemprompt|unnamed:\d+|ref(erence)?.?|.*\(unused\))"
)
_NUMBER = re.compile(r"[-+\d.,%\s]*|true|false", re.IGNORECASE)


def language_columns(table: Table) -> dict[Language, str]:
    """The columns of a parallel table, which are named after languages."""
    if {"language", "reference", "system", "output"} & {*table.columns}:
        return {}
    named = {column: language for column in table.columns if (language := language_named(column))}
    # `mt` and `cat` are mostly machine translation and category.
    if not named.keys() - {"mt", "cat", "english"} and "source" in table.columns:
        return {}
    columns = {language: column for column, language in named.items()}
    if len(columns) < len(named):
        twins = [column for column, language in named.items() if columns[language] != column]
        other = columns[named[twins[0]]]
        raise table.rows[0].error(f"{twins[0]!r} and {other!r} name one language. Remove one.")
    return columns if columns.keys() - {ENGLISH} else {}


def output_column(table: Table) -> str | None:
    """The column of a long table's outputs."""
    choices = ["output", "choices"]
    if "system" in table.columns:
        choices += ["mt", "target", "messages"]
    return next((column for column in choices if column in table.columns), None)


def system_columns(table: Table, spare: Sequence[str], asked: Sequence[str] | None) -> list[str]:
    """The columns of a wide table that hold a system's outputs.

    Unless the user names them, they are those with running text, if there are at least two.
    """
    if asked is not None:
        by_name = {fold(column): column for column in table.columns}
        for name in asked:
            if fold(name) not in by_name:
                raise unknown(f"column of {table.path} in dataset.systems:", name, spare)
        return [by_name[fold(name)] for name in asked]
    source = next(column for column in SOURCES if column in table.columns)
    length = fmean(len(row[source]) for row in table.rows)
    found = [
        column
        for column in spare
        if not _METADATA.fullmatch(fold(column)) and _is_running_text(table.rows, column, length)
    ]
    return found if len(found) > 1 else []


def _is_running_text(rows: Sequence[Row], column: str, source_length: float) -> bool:
    cells = [cell for row in rows if (cell := row[column].strip())]
    if all(_NUMBER.fullmatch(cell) for cell in cells):
        return False
    varied = len({cell for cell in cells if " " in cell}) > len(cells) / 2
    return varied or fmean(map(len, cells)) >= source_length / 2


def without_mqm_marks(table: Table) -> Table:
    """MQM ratings repeat an output for every error found in it, with the error in <v> marks."""
    rows: dict[tuple[str, str, str], Row] = {}
    for row in table.rows:
        cells = {name: re.sub("</?v>", "", cell) for name, cell in row.cells.items()}
        item = row["item_id"] or cells.get("source", "")
        rows.setdefault((row["language"], row["system"], item), replace(row, cells=cells))
    return replace(table, rows=list(rows.values()))
