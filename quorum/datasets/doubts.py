"""Signs that a table's columns do not hold what their names say."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean

from quorum.config.dataset import DatasetConfig
from quorum.core.errors import QuorumError
from quorum.core.grouping import grouped
from quorum.datasets.columns import SOURCES, Roles, is_running_text
from quorum.datasets.conversations import read_conversation
from quorum.datasets.entries import Entry
from quorum.io.files import file_name
from quorum.io.formats import Nested
from quorum.io.tables import Row, Table, fold

_FEWEST_ITEMS = 4
# "forum", "Common Crawl", "news/2024.txt": a few words that end no sentence.
_LABEL = re.compile(r"(?=.{1,40}$)\S+( \S+){0,2}(?<![.?!。？！])")
_URL = re.compile(r"https?://\S+")
# promptfoo writes "[PASS] (1.00)", or "[PASS]" alone under a heading "[provider] prompt".
_VERDICT = re.compile(r"\s*\[(?:PASS|FAIL|ERROR)\](?P<score> \(\d+\.\d\d)?")
_MEDIA = re.compile(
    r'"type": "(input_)?(image|image_url|audio|file|document)"|"(inline|file)(_d|D)ata": \{'
)
_OUTPUT_NAME = re.compile(
    r"(output|response|answer|reply|completion|generation|generated_?text|pred|prediction)s?$",
    re.IGNORECASE,
)


def misreadings(table: Table, roles: Roles, config: DatasetConfig) -> Iterator[QuorumError]:
    """Sources that are labels or have media, and outputs that include a grader's verdict."""
    if roles.source == "source" and not config.columns.source and _names_origins(table):
        yield QuorumError(
            f"{table.path}: the column `source` seems to say where each row came from "
            f"({table.rows[0]['source'][:40]!r}), and to hold no prompts. Name the column of "
            "inputs with dataset.columns.source=NAME; NAME may be `source`, if these are inputs."
        )
    for row in table.rows:
        if isinstance(cell := row[roles.source or ""], Nested) and _MEDIA.search(cell):
            yield row.error(
                "the prompt has an image, a sound or a file, which neither models nor judges "
                "would be given. Remove the row."
            )
            break
    if config.systems == ():
        return
    for column in filter(None, (roles.output, *roles.systems.values())):
        heading = table.headings[column]
        for row in table.rows:
            if (found := _VERDICT.match(row[column])) and (found["score"] or heading[0] == "["):
                yield row.error(
                    f"{heading!r} holds a grader's verdict ({found[0].split()[0]}) with the "
                    "answer, as promptfoo exports it, and a judge would see that. Save the "
                    "answers alone: they are `response.output` in promptfoo's JSON."
                )
                return


def unread_outputs(
    table: Table, spare: Sequence[str], source: str, references: Sequence[str]
) -> Iterator[str]:
    """A sentence for each column that may hold outputs, in a table read as having none."""
    rows, length = table.rows, fmean(len(row[source]) for row in table.rows)

    def is_suspect(column: str) -> bool:
        answers = ((row[column], row[name]) for row in rows for name in references)
        return column not in SOURCES and (
            bool(_OUTPUT_NAME.search(column))
            or is_running_text(rows, column, length)
            # Short answers, such as numbers, show by being right.
            or 3 * sum(bool(own) and own == right for own, right in answers) >= len(rows)
        )

    suspects = [table.headings[column] for column in spare if is_suspect(column)]
    if source == "messages" and any(map(_ends_with_reply, rows)):
        suspects = [table.headings[source]]
    names = ",".join(suspects)
    fix = f"dataset.columns.output={names}" if len(suspects) == 1 else f"dataset.systems=[{names}]"
    for name in suspects:
        where = f"The column {name!r} of {file_name(table.path)}"
        yield f"{where} may hold outputs. To evaluate them, add {fix}"


def _ends_with_reply(row: Row) -> bool:
    chat = read_conversation(row, "messages")
    return len(chat.replies) >= max(len(chat.turns), 1)


def rival_references(files: Mapping[str, Sequence[Entry]]) -> tuple[str, str] | None:
    """Two files with mostly the same sources and other references, as two systems' would have."""
    first: dict[tuple[str, str | None, str], tuple[str, str | None]] = {}
    sizes: Counter[str] = Counter()
    shared: Counter[tuple[str, str]] = Counter()
    differing = set()
    for path, entries in files.items():
        for entry in (e for e in entries if e.system is None and e.references):
            key = entry.direction, entry.locale, entry.source.strip()
            other, reference = first.setdefault(key, (path, entry.reference))
            sizes[path] += 1
            shared[other, path] += other != path
            if reference != entry.reference:
                differing.add((other, path))
    rivals = (pair for pair, n in shared.items() if 2 * n > max(sizes[path] for path in pair))
    return next((pair for pair in rivals if pair in differing), None)


def _names_origins(table: Table) -> bool:
    """Whether `source` holds addresses, or a few labels that many items share."""
    texts = {text for row in table.rows if (text := row["source"].strip())}
    if fold(table.headings["source"]) != "source" or not texts:
        return False
    if all(map(_URL.fullmatch, texts)):
        return True
    if not all(map(_LABEL.fullmatch, texts)):
        return False
    groups = grouped(table.rows, lambda row: (row["system"], row["language"]))
    items = max(len({row["item_id"] or row.line for row in rows}) for rows in groups.values())
    return items >= max(2 * len(texts), _FEWEST_ITEMS)
