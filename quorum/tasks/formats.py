"""Each table format, read into records of text."""

import csv
import io
import json
import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, time
from decimal import Decimal
from itertools import chain, islice
from pathlib import Path
from typing import Any

from quorum.errors import QuorumError
from quorum.tasks.documents import MAX_BYTES, json_values, read_bytes, read_text, too_large

# The header is looked for in this many lines and characters, below any title.
HEADER_WITHIN = 30
_TOP = 200_000
_LINE_END = re.compile(r"[\r\n]")
_SEPARATORS = ",\t;|"
# Matches tab-separated text whose quotes all belong to well-formed quoted cells.
_QUOTED_TSV = re.compile(r'(?:(?:"(?:[^"]++|"")*+"|[^"\t\r\n]*+)(?:[\t\r\n]|\Z))*+')

Lines = Iterable[tuple[int, Sequence[str]]]
# How many of the expected columns a line names.
Score = Callable[[Sequence[str]], int]


@dataclass(frozen=True)
class Sheet:
    # What the records' numbers count: "line", "row" or "entry".
    unit: str
    records: Iterable[tuple[int, dict[str, str]]]
    # Empty where only the records name their columns.
    header: Sequence[str] = ()


def read(path: str | Path, kind: str, score: Score) -> Sheet:
    if kind == ".parquet":
        return _parquet(str(path))
    if kind in (".xlsx", ".xlsm"):
        return _excel(str(path), score)
    if kind in (".xls", ".ods", ".numbers", ".zip"):
        raise QuorumError(f"{path}: {kind} files are not read. Save the table as .xlsx or CSV.")
    text = read_text(path)
    if not text or text.isspace():
        raise QuorumError(f"{path} is empty.")
    if kind in (".json", ".jsonl", ".ndjson") or re.match(r'[\s\[]*\{\s*"', text):
        return _json(text, str(path))
    return _delimited(text, str(path), score)


def cell_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, bool | list | dict):
        return json.dumps(value, ensure_ascii=False, default=_json_value)
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, datetime) and value.time() == time():
        return str(value.date())
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def _json_value(value: Any) -> float | str:
    return float(value) if isinstance(value, Decimal) else cell_text(value)


def from_objects(objects: Iterable[tuple[int, Any]], path: str, unit: str) -> Sheet:
    def records() -> Iterator[tuple[int, dict[str, str]]]:
        for number, value in objects:
            if not isinstance(value, Mapping):
                raise QuorumError(f'{path}, {unit} {number}: not an object, {{"column": value}}.')
            cells = {key: cell_text(cell) for key, cell in value.items()}
            if any(cells.values()):
                yield number, cells

    return Sheet(unit, records())


def _json(text: str, path: str) -> Sheet:
    # Decimal keeps 1.10 as it was typed.
    values = json_values(text, path, parse_float=Decimal)
    first = list(islice(values, 2))
    if len(first) == 1 and (entries := _entries(first[0][1])) is not None:
        return from_objects(enumerate(entries, 1), path, "entry")
    return from_objects(chain(first, values), path, "line")


def _entries(value: Any) -> list[Any] | None:
    """The rows in an array, in `{"data": [...]}`, or in pandas' default of a mapping per column."""
    if not isinstance(value, dict):
        return value if isinstance(value, list) else None
    members = list(value.values())
    if len(members) > 1 and all(isinstance(member, dict) for member in members):
        if all(member.keys() == members[0].keys() for member in members):
            return [{name: value[name][index] for name in value} for index in members[0]]
        return None
    # A single row can hold a list of objects too.
    arrays = [
        member
        for key, member in value.items()
        if isinstance(member, list) and member and isinstance(member[0], dict)
        if key.lower() not in ("checks", "messages", "turns", "choices")
    ]
    return arrays[0] if len(arrays) == 1 else None


def _parquet(path: str) -> Sheet:
    import pyarrow as pa
    import pyarrow.parquet as pq

    def rows() -> Iterator[dict[str, Any]]:
        size = 0
        try:
            for batch in pq.ParquetFile(pa.BufferReader(read_bytes(path))).iter_batches(1024):
                size += batch.nbytes
                if size > MAX_BYTES:
                    raise too_large(path)
                yield from batch.to_pylist()
        except (pa.ArrowException, OSError, UnicodeDecodeError):
            raise QuorumError(f"{path} is not a whole Parquet file. Write it again.") from None

    return from_objects(enumerate(rows(), 1), path, "row")


def _excel(path: str, score: Score) -> Sheet:
    """The sheet that names most of the expected columns."""
    from quorum.tasks.workbooks import read_sheets

    sheets = {title: lines for title, lines in read_sheets(path, cell_text).items() if lines}
    if not sheets:
        raise QuorumError(f"{path} is empty.")
    headers = {title: _best_header(lines, score) for title, lines in sheets.items()}
    best, *others = sorted(headers, key=lambda title: headers[title][0], reverse=True)
    rank, header_line = headers[best]
    if rank[0] and others and headers[others[0]][0] == rank:
        raise QuorumError(
            f"{path}: the sheets {best!r} and {others[0]!r} both hold such a table. "
            "Put all rows on one sheet, or hide the sheets that should not be read."
        )
    return _under_header(sheets[best], header_line, path, "row")


def _delimited(text: str, path: str, score: Score) -> Sheet:
    csv.field_size_limit(MAX_BYTES)
    top = text[:_TOP]
    headers = {
        separator: _best_header(_split(top, path, separator, strict=False), score)
        for separator in _SEPARATORS
    }
    separator = max(headers, key=lambda separator: headers[separator][0])
    (_, width), header_line = headers[separator]
    body = _LINE_END.split(text, header_line - 1)[-1] if header_line > 1 else text
    header = _LINE_END.split(body[:_TOP], 1)[0]
    if width == 1 and separator not in header:
        separator = "\0"  # In a table of one column, a comma is text.
    # Much TSV is written without quoting, so that a quotation mark in it is text.
    quoted = separator not in "\t\0" or bool(_QUOTED_TSV.fullmatch(body))
    lines = _split(body, path, separator, quoted=quoted, first_line=header_line)
    return _under_header(lines, header_line, path, "line")


def _split(
    text: str,
    path: str,
    separator: str,
    *,
    strict: bool = True,
    quoted: bool = True,
    first_line: int = 1,
) -> Lines:
    reader = csv.reader(
        io.StringIO(text, newline=""),
        delimiter=separator,
        strict=strict,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        # `a, b, c`: the header shows whether a space belongs to the separator.
        skipinitialspace=separator in ",;|" and f"{separator} " in text.partition("\n")[0],
    )
    line = first_line
    try:
        for cells in reader:
            yield line, cells
            line = first_line + reader.line_num
    except csv.Error:
        raise QuorumError(
            f"{path}, line {line}: a quoted cell does not end properly. Put the whole cell in "
            'quotation marks and double those inside it ("").'
        ) from None


def _best_header(lines: Lines, score: Score) -> tuple[tuple[int, int], int]:
    """The score and width of the line most like a header, and its number."""
    filled = (line for line in lines if "".join(line[1]).strip())
    ranked = [(_rank(cells, score), number) for number, cells in islice(filled, HEADER_WITHIN)]
    return max(ranked, key=lambda line: line[0], default=((0, 0), 1))


def _rank(cells: Sequence[str], score: Score) -> tuple[int, int]:
    width = max(index for index, cell in enumerate(cells, 1) if cell.strip())
    # With no name to go by, the first line of several cells is taken, not the widest.
    return (named, width) if (named := score(cells)) else (0, min(width, 2))


def _under_header(lines: Lines, header_line: int, path: str, unit: str) -> Sheet:
    rest = ((number, cells) for number, cells in lines if number >= header_line)
    _, header = next(rest, (0, ()))
    named = [name for name in header if name.strip()]
    if len(set(named)) < len(named):
        name = next(name for name in named if named.count(name) > 1)
        raise QuorumError(f"{path}, {unit} {header_line}: two columns are {name!r}. Rename one.")

    def records() -> Iterator[tuple[int, dict[str, str]]]:
        for number, cells in rest:
            if cells == header or not "".join(cells).strip():
                continue
            if unit == "row":
                cells = [*cells, *[""] * (len(header) - len(cells))]
            elif "".join(cells[len(header) :]).strip():
                raise QuorumError(
                    f"{path}, line {number}: {len(cells)} cells under {len(header)} columns. "
                    "Put quotation marks around a cell that holds the separator."
                )
            pairs = zip(header, cells, strict=False)
            yield number, {name: cell for name, cell in pairs if name.strip()}

    return Sheet(unit, records(), named)
