"""Converts records to Arrow tables and back."""

from collections.abc import Callable, Sequence
from dataclasses import MISSING, fields
from functools import cache
from itertools import repeat
from operator import attrgetter
from types import NoneType, UnionType
from typing import Any, TypeVar, get_args, get_origin, get_type_hints, is_typeddict

import pyarrow as pa

from quorum.records.base import Record
from quorum.tables.columns import to_rows, to_values

R = TypeVar("R", bound=Record)

_ARROW_TYPES: dict[Any, pa.DataType] = {
    str: pa.string(),
    int: pa.int64(),
    float: pa.float64(),
    bool: pa.bool_(),
    list[str]: pa.list_(pa.string()),
    list[int]: pa.list_(pa.int64()),
    list[float]: pa.list_(pa.float64()),
    dict[str, float]: pa.map_(pa.string(), pa.float64()),
    dict[str, str]: pa.map_(pa.string(), pa.string()),
}


def _arrow_type(hint: Any) -> pa.DataType:
    if isinstance(hint, UnionType):
        (hint,) = (member for member in get_args(hint) if member is not NoneType)
    if get_origin(hint) is list and is_typeddict(member := get_args(hint)[0]):
        return pa.list_(pa.struct({k: _arrow_type(v) for k, v in get_type_hints(member).items()}))
    return _ARROW_TYPES[hint]


def _schema_of(kind: type[Record]) -> pa.Schema:
    hints = get_type_hints(kind)
    names = (field.name for field in fields(kind) if field.name not in kind.unstored)
    return pa.schema((name, _arrow_type(hints[name])) for name in names)


# Not a decorator, as mypy takes the class of a dataclass for unhashable.
schema_of: Callable[..., pa.Schema] = cache(_schema_of)


def to_table(kind: type[R], records: Sequence[R]) -> pa.Table:
    schema = schema_of(kind)
    return pa.table([list(map(attrgetter(name), records)) for name in schema.names], schema=schema)


def to_records(kind: type[R], table: pa.Table) -> list[R]:
    if kind.unstored or hasattr(kind, "__post_init__"):
        names = table.column_names
        return [kind(**dict(zip(names, row, strict=True))) for row in to_rows(table)]
    # Setting a column at a time is four times as fast as a call with keywords for each row.
    records = list(map(object.__new__, repeat(kind, len(table))))
    for field in fields(kind):
        list(map(getattr(kind, field.name).__set__, records, to_values(table[field.name])))
    return records


class StoredColumns:
    """A table's columns, against which its files are checked and completed."""

    def __init__(self, kind: type[Record]) -> None:
        self.schema = schema_of(kind)
        hints = get_type_hints(kind)
        self._nullable = {name for name, hint in hints.items() if NoneType in get_args(hint)}
        # For the columns that a file may lack, as it was written before they were added.
        self._defaults = {
            f.name: f.default if f.default_factory is MISSING else f.default_factory()
            for f in fields(kind)
            if f.name not in ("key", "created_at")
            and (f.default is not MISSING or f.default_factory is not MISSING)
        }

    def fit(self, stored: pa.Schema) -> bool:
        """Whether a file has these columns, each once and with its type."""
        names = stored.names
        return all(
            names.count(column.name) == 1 and stored.field(column.name).type == column.type
            if column.name in names
            else column.name in self._defaults
            for column in self.schema
        )

    def select(self, table: pa.Table, names: Sequence[str]) -> pa.Table:
        """These columns of a table from a file, with defaults in those that the file lacks."""
        schema, present = pa.schema(map(self.schema.field, names)), table.column_names
        columns = [
            table[column.name]
            if column.name in present
            else pa.repeat(pa.scalar(self._defaults[column.name], column.type), len(table))
            for column in schema
        ]
        for name, values in zip(names, columns, strict=True):
            if values.null_count and name not in self._nullable:
                raise pa.ArrowInvalid(f"The column {name} has gaps.")
        return pa.table(columns, schema=schema)
