"""Decide which columns of a table hold the source, references, outputs and metadata."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from quorum.config.dataset import DatasetConfig
from quorum.core.errors import QuorumError
from quorum.core.languages import ENGLISH, Language
from quorum.datasets.naming import language_of_column
from quorum.io.tables import Row, Table, fold, missing_column

PAIR_COLUMNS = ("lp", "lang_pair", "language_pair")
# Each column that data tables may have, and its other usual names.
ALIASES: Mapping[str, Sequence[str]] = {
    "item_id": ("id", "uid", "question_id", "global_seg_id", "seg_id", "segment_id", "case_id"),
    "language": ("lang", "target_language", "target_lang", "tgt_lang", "locale", *PAIR_COLUMNS),
    "source_language": ("source_lang", "src_lang", "src_language", "source_locale"),
    "source": ("src", "source_text", "prompt", "question"),
    "reference": ("ref", "reference_text", "reference_translation"),
    "references": ("refs",),
    "doc_id": ("document_id", "doc_name", "document_name"),
    "domain": (),
    "context": (),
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
SOURCES = ("turns", "source", "messages", "instruction", "input", "english")
_NEVER_SPARE = ("item_id", "language", "source_language", "system", "rubric", "checks", "doc_id")
_REFERENCE = re.compile(r"ref(erence)?[\s_.-]?[a-d\d]", re.IGNORECASE)
_RIVALS_OF_SOURCE = ("prompt", "question", "instruction", "input", "messages", "text")

# A column whose name ends in one of these words describes the item; it is no system.
_METADATA = re.compile(
    r"(?:^|[\s_.-])(notes?|comments?|remarks?|context|description|title|topic|domain|cluster|id"
    r"|categor(y|ies)|subset|split|dataset|doc|document|url|tags?|author|rater|annotator|date|time"
    r"|label|reason|reasoning|rationale|explanation|metadata|system.?prompt|unnamed: \d+"
    r"|ref(erence)?[\s_.-]?[a-d\d]?)$",
    re.IGNORECASE,
)
_NUMBER = re.compile(r"[-+\d.,%\s]*|true|false", re.IGNORECASE)


def language_columns(table: Table, wanted: Collection[Language]) -> dict[Language, str]:
    """The columns of a parallel table, which are named after languages. No `wanted` means all."""
    if {"language", "reference", "system", "output"} & {*table.columns}:
        return {}
    others = (c for c in table.columns if c not in ALIASES or c in ("english", "mt"))
    named = {c: language for c in others if (language := language_of_column(table, c))}
    # `mt` and `cat` are mostly machine translation and category.
    if not named.keys() - {"mt", "cat", "english"} and "source" in table.columns:
        return {}
    columns = {language: column for column, language in named.items()}
    for column, language in named.items():
        if columns[language] != column and (not wanted or language in wanted):
            one, other = table.headings[column], table.headings[columns[language]]
            role = "source" if language == ENGLISH else "reference"
            raise QuorumError(
                f"{table.path}: {one!r} and {other!r} name one language. Remove one, or choose "
                f"one with language= and dataset.columns.{role}=."
            )
    return columns if columns.keys() - {ENGLISH} else {}


@dataclass(frozen=True)
class Roles:
    """The columns of a table with a row per item (wide), or per item and system (long)."""

    source: str | None
    references: list[str]
    # In a long table.
    output: str | None
    # In a wide table: the column of each system.
    systems: dict[str, str]
    # The columns that could have held inputs or outputs.
    unused: list[str]
    # The name under which each other column is kept.
    metadata: dict[str, str]


def find_roles(
    table: Table,
    config: DatasetConfig,
    source: str | None = None,
    reference: str | None = None,
    inputs: Collection[str] = (),
) -> Roles:
    """`source` and `reference` are columns that are known by being named after a language."""
    systems = _named_systems(table, config.systems or ())
    if "system" in table.columns and len(systems) < len(config.systems or ()):
        systems = {}
    free = [column for column in table.columns if column not in systems.values()]
    is_long = "system" in free

    def first(*choices: str) -> str | None:
        return next((column for column in choices if column in free), None)

    source = "source" if config.columns.source else source or first(*SOURCES)
    output = first("output", "choices", *(("mt", "target", "messages") if is_long else ()))
    reference = reference or first("reference", *(("target",) if output != "target" else ()))
    further = [c for c in free if c == "references" or _REFERENCE.fullmatch(c)]
    references = [column for column in (reference, *further) if column]
    spare = spare_columns(table, (source, output, *references, *systems.values()), inputs)
    if source and not output and config.systems is None and not is_long:
        systems = _likely_systems(table, source, spare)
        output = None if systems else next((c for c in spare if c in ("mt", "target")), None)
    _check_roles(table, config, source, bool(output or systems))
    used = (output, *systems.values(), "input" if source == "instruction" else None)
    unused = [column for column in spare if column not in used]
    metadata = metadata_columns(table, (source, *references, *used))
    return Roles(source, references, None if systems else output, systems, unused, metadata)


def spare_columns(table: Table, used: Collection[str | None], inputs: Collection[str]) -> list[str]:
    """The remaining columns whose names do not say that they describe the item, less `inputs`."""
    remaining = (c for c, name in metadata_columns(table, used).items() if fold(name) not in inputs)
    return [column for column in remaining if not _METADATA.search(table.headings[column])]


def metadata_columns(table: Table, used: Collection[str | None]) -> dict[str, str]:
    """The remaining columns, under the file's own names but for `domain` and `context`."""
    return {
        column: column if column in ("domain", "context") else table.headings[column]
        for column in table.columns
        if column not in used and column not in _NEVER_SPARE
    }


def error_columns(table: Table) -> list[str]:
    return [name for name in table.columns if fold(name) in ("error", "errormessage", "exception")]


def _check_roles(
    table: Table, config: DatasetConfig, source: str | None, has_outputs: bool
) -> None:
    # Answers may leave their source to a file of questions with the same ids.
    if not source and not (has_outputs and "item_id" in table.columns):
        fix = "Name the column of input texts with dataset.columns.source=NAME."
        raise missing_column(table.path, "source", table.headings.values(), fix)
    if "system" in table.columns and not has_outputs and config.systems != ():
        fix = "Name it with dataset.columns.output=NAME, or generate with dataset.systems=[]."
        raise missing_column(table.path, "output", table.headings.values(), fix)
    rivals = [name for name in table.columns if fold(name) in _RIVALS_OF_SOURCE]
    if source != "source" or config.columns.source or not rivals:
        return
    if 2 * len({row[source] for row in table.rows}) <= len({row[rivals[0]] for row in table.rows}):
        raise QuorumError(
            f"{table.path}: `source` may say where {rivals[0]!r} came from, rather than hold the "
            f"input. Choose one, as in dataset.columns.source={rivals[0]}."
        )


def _named_systems(table: Table, asked: Sequence[str]) -> dict[str, str]:
    by_heading = {fold(heading): column for column, heading in table.headings.items()}
    return {name: by_heading[fold(name)] for name in asked if fold(name) in by_heading}


def _likely_systems(table: Table, source: str, spare: Sequence[str]) -> dict[str, str]:
    """The columns of running text, if there are at least two."""
    length = fmean(len(row[source]) for row in table.rows)
    found = {
        table.headings[column]: column
        for column in spare
        if column not in SOURCES and is_running_text(table.rows, column, length)
    }
    return found if len(found) > 1 else {}


def is_running_text(rows: Sequence[Row], column: str, source_length: float) -> bool:
    cells = [cell for row in rows if (cell := row[column].strip())]
    if all(_NUMBER.fullmatch(cell) for cell in cells):
        return False
    varied = len({cell for cell in cells if " " in cell}) > len(cells) / 2
    return varied or fmean(map(len, cells)) >= source_length / 2
