"""Read a table file of any supported format into records whose cells are text."""

import ast
import json
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import datetime, time
from decimal import Decimal
from itertools import chain, islice
from pathlib import Path
from typing import Any

from quorum.core.errors import QuorumError
from quorum.io.delimited import read_delimited
from quorum.io.files import (
    JSON_LINES,
    MAX_BYTES,
    MAX_ROWS,
    json_values,
    read_bytes,
    read_text,
    too_large,
    too_many_rows,
)
from quorum.io.headers import HeaderScore, Sheet, best_header, under_header

_LONGEST_PYTHON_VALUE = 1_000_000
_LIST_COLUMNS = ("checks", "messages", "turns", "choices", "answers")


class Nested(str):
    """The JSON of a cell that held a list or a mapping, as opposed to text that looks like it."""

    __slots__ = ()


def read(path: str | Path, kind: str, score: HeaderScore) -> Sheet:
    if kind == ".parquet":
        return _parquet(str(path))
    if kind in (".xlsx", ".xlsm"):
        return _excel(str(path), score)
    if kind in (".xls", ".ods", ".numbers", ".zip"):
        raise QuorumError(f"{path}: {kind} files are not read. Save the table as .xlsx or CSV.")
    if kind in (".xml", ".po"):
        raise QuorumError(
            f"{path}: {kind} files are not read. Export a table, XLIFF (.xlf) or TMX (.tmx)."
        )
    text = read_text(path)
    if not text or text.isspace():
        raise QuorumError(f"{path} is empty.")
    if kind in (".json", *JSON_LINES) or re.match(r'[\s\[]*\{\s*"', text):
        return _json(text, str(path), kind, score)
    return read_delimited(text, str(path), score)


def cell_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, bool):
        return json.dumps(value)
    if isinstance(value, list | dict):
        return Nested(json.dumps(value, ensure_ascii=False, default=_json_value))
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, datetime) and value.time() == time():
        return str(value.date())
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def python_as_json(cell: str) -> str | None:
    """A list or a mapping as Python prints it, and so as pandas saves it in CSV, as JSON."""
    if len(cell := cell.strip()) > _LONGEST_PYTHON_VALUE or not cell.startswith(("[", "{")):
        return None
    with suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        value = ast.literal_eval(cell)
        # NumPy's `['a' 'b']` parses too, as a list of one text.
        return json.dumps(value) if repr(value) == cell else None
    return None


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


def _json(text: str, path: str, kind: str, score: HeaderScore) -> Sheet:
    if text.count('\n{"') > MAX_ROWS:
        raise too_many_rows(path)
    # Decimal keeps 1.10 as it was typed.
    values = json_values(text, path, parse_float=Decimal)
    first = list(islice(values, 2))
    table = first[0][1] if len(first) == 1 else None
    # In JSON Lines an object is a row, whatever it holds.
    if isinstance(table, dict) and kind not in JSON_LINES:
        table = _rows_in(table, score)
    if isinstance(table, list):
        return from_objects(enumerate(table, 1), path, "entry")
    return from_objects(chain(first, values), path, "line")


def _rows_in(whole: dict[str, Any], score: HeaderScore) -> list[Any] | None:
    """The rows of `{"data": [...]}` or of pandas' mapping per column. None if it is one row."""
    members = list(whole.values())
    if len(members) > 1 and all(isinstance(member, dict) for member in members):
        if all(member.keys() == members[0].keys() for member in members):
            return [{name: whole[name][index] for name in whole} for index in members[0]]
        return None
    # A row can hold a list of objects too. The columns that are named show which is the row.
    arrays = [
        member
        for key, member in whole.items()
        if isinstance(member, list) and member and isinstance(member[0], dict)
        if key.lower() not in _LIST_COLUMNS and (score(list(member[0])) or not score(list(whole)))
    ]
    return arrays[0] if len(arrays) == 1 else None


def _parquet(path: str) -> Sheet:
    import pyarrow as pa
    import pyarrow.parquet as pq

    def rows() -> Iterator[dict[str, Any]]:
        size = 0
        try:
            file = pq.ParquetFile(pa.BufferReader(read_bytes(path)))
            if file.metadata.num_rows > MAX_ROWS:
                raise too_many_rows(path)
            for batch in file.iter_batches(1024):
                size += batch.nbytes
                if size > MAX_BYTES:
                    raise too_large(path)
                yield from batch.to_pylist()
        except (pa.ArrowException, OSError, UnicodeDecodeError):
            raise QuorumError(f"{path} is not a whole Parquet file. Write it again.") from None

    return from_objects(enumerate(rows(), 1), path, "row")


def _excel(path: str, score: HeaderScore) -> Sheet:
    """The sheet that names most of the expected columns."""
    from quorum.io.workbooks import read_sheets

    sheets = {title: lines for title, lines in read_sheets(path, cell_text).items() if lines}
    if not sheets:
        raise QuorumError(f"{path} is empty.")
    headers = {title: best_header(lines, score) for title, lines in sheets.items()}
    best, *others = sorted(headers, key=lambda title: headers[title][0], reverse=True)
    rank, header_line = headers[best]
    if rank[0] and others and headers[others[0]][0] == rank:
        raise QuorumError(
            f"{path}: the sheets {best!r} and {others[0]!r} both hold such a table. "
            "Put all rows on one sheet, or hide the sheets that should not be read."
        )
    return under_header(sheets[best], header_line, path, "row")
