"""Arrow columns as Python values, faster than Arrow's own conversion."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

_SAMPLED_ROWS = 256
_FEWEST_TO_SHARE = 1000


def to_rows(table: pa.Table) -> Iterator[tuple[Any, ...]]:
    return zip(*map(to_values, table.columns), strict=True)


def numbers_in(column: pa.ChunkedArray, names: Iterable[str]) -> pa.ChunkedArray:
    """Each value's place among the names, or null."""
    return pc.index_in(column, pa.array(list(names), pa.string())).cast(pa.int64())


def to_values(column: pa.ChunkedArray) -> list[Any]:
    if column.null_count == len(column):
        return [None] * len(column)
    if pa.types.is_map(column.type):
        return _dicts(column)
    if pa.types.is_string(column.type):
        return _strings(column)
    # Through NumPy is several times faster, but would turn numbers with nulls into floats.
    if pa.types.is_primitive(column.type) and not column.null_count:
        return column.to_numpy().tolist()
    return column.to_pylist()


def as_lists(maps: pa.ChunkedArray) -> pa.ChunkedArray:
    """Each map as a list of entries with a `key` and a `value`, which more of Arrow can take."""
    return maps.cast(pa.list_(pa.struct([maps.type.key_field, maps.type.item_field])))


def _strings(column: pa.ChunkedArray) -> list[str | None]:
    """Where values repeat, as names and verdicts do, rows share one string for each."""
    if len(column) < _FEWEST_TO_SHARE or 2 * len(column[:_SAMPLED_ROWS].unique()) > _SAMPLED_ROWS:
        return column.to_numpy().tolist()
    distinct = column.unique()
    codes = pc.index_in(column, distinct).to_numpy()
    return distinct.to_numpy(zero_copy_only=False)[codes].tolist()


def _dicts(maps: pa.ChunkedArray) -> list[dict[str, Any] | None]:
    """From the flat keys and values, as Arrow is slow to convert map by map."""
    lists = as_lists(maps)
    entries = to_rows(pa.Table.from_struct_array(pc.list_flatten(lists)))
    sizes = to_values(pc.list_value_length(lists).fill_null(-1))
    return [None if size < 0 else dict(islice(entries, size)) for size in sizes]
